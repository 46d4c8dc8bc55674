import numpy as np
import pyarrow as pa
import pytest

from dwkmeans import InputError
from dwkmeans.model.schema import Kind
from dwkmeans.sources.columns import arrow_column
from dwkmeans.sources.decoding import Decoder
from dwkmeans.sources.numbers import NumberFormat, exact_integer_type

BYTES = [pa.binary(), pa.large_binary(), pa.binary_view()]


def judge(cells):
    return arrow_column("a", cells.type, lambda: cells, NumberFormat())


def numbers(cells):
    decoder = Decoder([judge(cells).read_as(Kind.NUMBER)], np.dtype(float), NumberFormat())
    return decoder.block([pa.chunked_array([cells])], "in row {}".format).values[:, 0]


@pytest.mark.parametrize("kind", [pa.string_view(), *BYTES], ids=str)
def test_every_kind_of_text_holds_numbers(kind):
    cells = pa.array(["1.5", "NA", None, "1,000"], kind)
    assert judge(cells).dtype == float
    np.testing.assert_array_equal(numbers(cells), [1.5, np.nan, np.nan, 1000])
    assert judge(pa.array(["red", "green"], kind)).kind is Kind.CATEGORY


@pytest.mark.parametrize("kind", BYTES, ids=str)
def test_bytes_that_are_no_text_are_no_numbers(kind):
    assert judge(pa.array([b"\xff\xd8", b"\x89PNG", None], kind)).kind is Kind.OTHER
    with pytest.raises(InputError, match=r"should hold numbers.*in row 1"):
        numbers(pa.array([b"1", b"\xff"], kind))


def test_numbers_with_a_unit_are_told_from_text():
    assert judge(pa.array(["$7", "$5"])).kind is Kind.NUMBER
    assert judge(pa.array(["+49 30 901820", "$5"])).kind is Kind.CATEGORY


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["0", "-5", None, str(2**63 - 1)], pa.int64()),
        (["5", str(2**63)], pa.uint64()),
        *(([cell], None) for cell in ["007", "+5", "-0", " 5", "5.0", "0x1F", "", str(2**64)]),
        (["-5", str(2**63)], None),
    ],
)
def test_whole_numbers_that_spell_their_text(cells, kind):
    assert exact_integer_type(pa.array([cell], pa.string()) for cell in cells) == kind
