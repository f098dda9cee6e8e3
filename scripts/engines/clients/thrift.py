"""Thrift's binary encoding, with no schema: a struct is a dict from field number to value."""

import struct
from typing import IO, Any

STOP, BOOL, BYTE, DOUBLE, I16, I32, I64, STRING, STRUCT, MAP, SET, LIST = 0, 2, 3, 4, 6, 8, 10, 11, 12, 13, 14, 15
FORMATS = {BOOL: ">?", BYTE: ">b", DOUBLE: ">d", I16: ">h", I32: ">i", I64: ">q"}
CALL = b"\x80\x01\x00\x01"

Struct = dict[int, Any]


class Long(int):
    """An int to be sent as 64 bits; a plain one is sent as 32."""


KINDS = {bool: BOOL, int: I32, Long: I64, bytes: STRING, dict: STRUCT}


def encode_call(method: str, request: Struct) -> bytes:
    return CALL + encode(method.encode()) + encode(0) + encode({1: request})


def decode_reply(stream: IO[bytes]) -> Struct:
    for kind in (I32, STRING, I32):  # version, method, sequence number
        decode(stream, kind)
    reply: Struct = decode(stream, STRUCT)
    return reply


def encode(value: Any) -> bytes:
    if isinstance(value, bytes):
        return encode(len(value)) + value
    if isinstance(value, dict):
        fields = (struct.pack(">bh", KINDS[type(field)], number) + encode(field) for number, field in value.items())
        return b"".join(fields) + bytes([STOP])
    return struct.pack(FORMATS[KINDS[type(value)]], value)


def decode(stream: IO[bytes], kind: int) -> Any:
    if kind in FORMATS:
        return struct.unpack(FORMATS[kind], stream.read(struct.calcsize(FORMATS[kind])))[0]
    if kind == STRING:
        return stream.read(decode(stream, I32))
    if kind in (LIST, SET):
        item_kind = decode(stream, BYTE)
        return [decode(stream, item_kind) for _ in range(decode(stream, I32))]
    if kind == MAP:
        key_kind, value_kind = stream.read(2)
        return {decode(stream, key_kind): decode(stream, value_kind) for _ in range(decode(stream, I32))}
    fields: Struct = {}
    while (field_kind := decode(stream, BYTE)) != STOP:
        number = decode(stream, I16)
        fields[number] = decode(stream, field_kind)
    return fields
