"""NIR text in and out."""

from nirverify.ir.instruction import Instruction, Kind, Source
from nirverify.ir.read import read_dump
from nirverify.ir.shader import Dump, Function, Shader
from nirverify.ir.write import write_dump

__all__ = ["Dump", "Function", "Instruction", "Kind", "Shader", "Source", "read_dump", "write_dump"]
