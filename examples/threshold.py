"""threshold.c in Python, with nothing but ctypes."""

import ctypes as c

braid = c.CDLL("libbraid.so.0")
braid.braid_get_int.restype = c.c_int64
braid.braid_get_double.restype = c.c_double
RowCallback = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)


class Error(c.Structure):
    _fields_ = [("status", c.c_int), ("place", c.c_uint32 * 3), ("message", c.c_char * 512), ("hint", c.c_char * 496)]


def call(name: str, *arguments: object) -> None:
    error = Error()
    if braid[name](*arguments, c.byref(error)):
        raise RuntimeError(f"{error.message.decode()}\n{error.hint.decode()}")


def print_hot(address: int, _user: int) -> None:
    row = c.c_void_p(address)
    sensor, degrees = braid.braid_get_int(row, c.c_size_t(0)), braid.braid_get_double(row, c.c_size_t(1))
    print(f"sensor {sensor} is at {degrees} degrees")


engine, writer, subscription = c.c_void_p(), c.c_void_p(), c.c_void_p()
on_hot = RowCallback(print_hot)  # It must live as long as the subscription.

call("braid_open", None, c.byref(engine))
call("braid_exec", engine, b"CREATE STREAM readings (id BIGINT, degrees DOUBLE)")
call("braid_exec", engine, b"CREATE QUERY hot AS SELECT id, degrees FROM readings WHERE degrees > 30")
call("braid_subscribe", engine, b"hot", on_hot, None, c.byref(subscription))
call("braid_writer_open", engine, b"readings", c.byref(writer))
for sensor, degrees in enumerate([21.5, 31.5, 29, 35.25], start=7):
    braid.braid_set_int(writer, c.c_size_t(0), c.c_int64(sensor))
    braid.braid_set_double(writer, c.c_size_t(1), c.c_double(degrees))
    call("braid_push", writer)
call("braid_flush", engine)
braid.braid_close(engine)
