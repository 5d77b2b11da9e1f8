"""The loop, its events, the prompt, providers, tools and the store."""
