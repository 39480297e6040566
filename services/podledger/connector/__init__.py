"""The role that talks to one cluster: its watches in, our commands out."""
