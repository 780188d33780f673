"""Reading a shell line, for `as: command` and `commands()`. Nothing here runs one."""
