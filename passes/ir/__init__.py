"""The intermediate representations that passes exchange."""
