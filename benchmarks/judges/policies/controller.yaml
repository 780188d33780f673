kind: Controller
provider: openai
baseUrl: http://127.0.0.1:11434/v1
model: smollm2-1.7b-instruct
timeoutSeconds: 300
