kind: Value
id: removing
description: The words by which a request asks for something to be taken away.
value: '(?i)\b(delet|remov|eras|cancel|trash|discard|clean up|get rid of)'
