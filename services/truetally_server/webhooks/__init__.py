"""Events from the outbox, delivered to endpoints as Standard Webhooks."""
