"""What openpyxl's read-only mode does not report, taken from the XML parts of the workbook (ECMA-376, part 1).

Its other mode does report merged cells. But that makes an object for every cell of every sheet and of every merged
block before it returns, so a large or faulty workbook could not be refused quickly.
"""

import codecs
import posixpath
import re
from xml.etree import ElementTree
from zipfile import ZipFile

from openpyxl.utils import range_boundaries

Bounds = tuple[int, int, int, int]  # Left, top, right and bottom. They count from 1 and include both ends.

# A sheet is searched and not parsed, because to parse it again would take half as long as to read its cells.
_MERGED_BLOCK = re.compile(rb"""<(?:[\w.-]+:)?mergeCell\s[^>]*?\bref\s*=\s*["']([^"']+)""")
_END_OF_FORMULA = rb"<(?:/(?:[\w.-]+:)?f\s*|(?:[\w.-]+:)?f(?:\s[^>]*)?/)>"  # Such as </f>, or <f t="shared"/>.
_FORMULA = re.compile(_END_OF_FORMULA)
_FORMULA_WITHOUT_VALUE = re.compile(_END_OF_FORMULA + rb"(?!<(?:[\w.-]+:)?v>[^<])")


class Parts:
    """The parts of one workbook. Sheets are named by their titles.

    Attributes:
        awaits_calculation: Whether the workbook asks for all its formulas to be calculated when it is opened.
            openpyxl's `fullCalcOnLoad` cannot tell, because it is also true when the workbook does not say.
    """

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        types = self._parse("[Content_Types].xml").iterfind("{*}Override")
        paths = (each.attrib["PartName"] for each in types if each.attrib["ContentType"].endswith(".main+xml"))
        path = next(paths, "/xl/workbook.xml")
        book, (folder, name) = self._parse(path), posixpath.split(path)
        targets = {each.get("Id"): each.attrib["Target"] for each in self._parse(f"{folder}/_rels/{name}.rels")}
        self._sheet_paths = {
            sheet.attrib["name"]: posixpath.join(folder, targets[value])
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
        }
        self.awaits_calculation = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )

    def merged_blocks(self, title: str) -> list[Bounds]:
        xml = self._sheet(title)
        if (first := xml.find(b"mergeCell")) < 0:
            return []
        return [range_boundaries(block.decode()) for block in _MERGED_BLOCK.findall(xml, xml.rfind(b"<", 0, first))]

    def may_have_uncomputed_formulas(self, title: str) -> bool:
        """False if every formula in the sheet certainly has its result stored with it."""
        pattern = _FORMULA if self.awaits_calculation else _FORMULA_WITHOUT_VALUE
        return bool(pattern.search(self._sheet(title)))

    def _sheet(self, title: str) -> bytes:
        """A sheet's XML in UTF-8. The standard also allows UTF-16."""
        xml = self._read(self._sheet_paths[title])
        return xml.decode("utf-16").encode() if xml.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else xml

    def _parse(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._read(path))

    def _read(self, path: str) -> bytes:
        return self._archive.read(posixpath.normpath(path).lstrip("/"))
