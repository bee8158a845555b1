# CSKS, with its target in Ollama beside it. docs/guides/deployment.md says how to start it.
name: csks

x-ollama: &ollama ollama/ollama:0.24.0

services:
  csks:
    build: .
    init: true  # It reaps the job workers' children.
    restart: unless-stopped
    ports:
      - "${CSKS_ADDRESS:-127.0.0.1}:7860:7860"
    environment:
      CSKS_TARGET: "ollama:${OLLAMA_MODEL:-smollm2:1.7b}"
      OLLAMA_HOST: ollama:11434
    volumes:
      - csks:/data
    depends_on:
      pull:
        condition: service_completed_successfully

  # It has no sign-in, so none of its ports is published.
  ollama:
    image: *ollama
    restart: unless-stopped
    environment:
      OLLAMA_NO_CLOUD: "1"
    volumes:
      - ollama:/root/.ollama
    healthcheck:
      test: ["CMD", "ollama", "list"]
      interval: 10s

  # Downloads the model, unless Ollama has it.
  pull:
    image: *ollama
    environment:
      OLLAMA_HOST: ollama:11434
      MODEL: "${OLLAMA_MODEL:-smollm2:1.7b}"
    entrypoint: ["sh", "-c", 'ollama show "$$MODEL" >/dev/null 2>&1 || ollama pull "$$MODEL"']
    depends_on:
      ollama:
        condition: service_healthy

volumes:
  csks:
  ollama:
