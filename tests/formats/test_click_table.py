import pytest

from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import parse_click, read_rows


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "clicks.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [parse_click(str(path), row) for row in read_rows(str(path))]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z,label\n1234.5,-2,0.125,shower curtain\n",
        "\ufeffX;Y;Z;Label\r\n1234,5;-2;0,125;shower curtain\r\n",
        "sep=;\nx;y;z;label;;\n1.234,5;\N{MINUS SIGN}2,0;1,25E-01;shower curtain;;\n;;;;;\n",
        'x,y,z,label\r"1234,5","-2","0,125","shower curtain"',
        'x,y,z,label\n"1,234.5",-2,.125,shower curtain\n',
        "Clicks, room 4\n\nlabel\tnote\tz\ty\tx\nshower curtain\tbig\t0.125\t-2\t1 234.5\n\n",
        ",x, y , z ,label\n0, 1234.5, -2 ,0.125 , shower curtain \n# checked\n,x,y,z,label\n",
        '//X Y Z label\n1234.5  -2 0.125 "shower curtain"\n',
        "```\nX (m),Y [m],z,label\nm,(m),m,-\n1234.5,-2,0.125,shower curtain\0\n```\n",
        "Picks\nshower curtain;1.234,5;\N{MINUS SIGN}2;0,125\n",
        "index,x,y,z,label\n7,1234.5,-2,0.125,shower curtain\n",
    ],
)
def test_files_as_people_save_them_give_the_same_click(read, text):
    [click] = read(text)
    assert click[1:] == ("shower curtain", (1234.5, -2, 0.125), None, None)


def test_rows_may_differ_in_kind_and_keep_their_line(read):
    clicks = read("Title\nlabel;index;view;u;v\n\nwall;12.0;;;\nwall;12.345;;;\ndoor;;7;10,5;20\n")
    assert [(click.line, click.point, click.pixel) for click in clicks] == [
        (4, 12, None),
        (5, 12345, None),
        (6, None, ("7", 10.5, 20)),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ("a,b\n1,wall\n", "no header"),
        ("wall,1.5,n/a,2.5\nwall,1,2,3\n", "line 1: not x,y,z"),
        ("x,y,z,x,label\n", "two columns are named 'x'"),
        ("x,y,z,label\n1,2,3,wall\n1,two,3,wall\n", "line 3: 'two' is not a number"),
        ("x,y,z,label\n1,nan,3,wall\n", "line 2: 'nan' is not a number"),
        ("x,y,z,label\n1,5,2,5,3,5,wall\n", "line 2: more cells"),
        ("x,y,z,label\n1,2\n", "line 2: the row has no complete"),
        ("index,label\n1.5,wall\n", "not a whole number"),
        ("index,label\n12.000,wall\n", "could be 12 or 12000"),
        ("index,label\n1,t\xfcr\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_named_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"clicks\.csv.*{cause}"):
        read(content)
