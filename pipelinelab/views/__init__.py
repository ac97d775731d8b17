"""A record in; blocks, HTML or a still picture out. Private."""
