"""The ways into evidax from outside a Python process: command line, server and client."""
