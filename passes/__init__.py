"""The compiler: its intermediate representations and passes, which `pipeline` lists in order.

It reads no user files, prints nothing, and imports nothing from the rest of the package.
"""
