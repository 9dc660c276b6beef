from fgdqn.runtime import cores, devices

__all__ = ["cores", "devices"]
