"""Measure the requests that an Anthropic or OpenAI client makes."""
