import re

import pytest

from rlm_harness.errors import InputError
from rlm_harness.tasks.cases.pdf import pdf_text

PAGE = "[page 1]\nRent is:"


def stream(content):
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(*objects, annotations=(), root=""):
    """One page. `objects` are numbered from 5, and each annotation is a dictionary's entries or an object's number."""
    listed = " ".join(f"{each} 0 R" if isinstance(each, int) else f"<< {each} >>" for each in annotations)
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    bodies = (
        f"<< /Type /Catalog /Pages 2 0 R {root} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R {font} /Annots [{listed}] >>",
        stream("BT /F 9 Tf (Rent is:) Tj ET"),
        *objects,
    )
    text, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(bodies) + 1
    return (
        f"{text}xref\n0 {size}\n{table}trailer << /Size {size} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF".encode()
    )


def added(raw, text_only=False):
    text = pdf_text("a.pdf", raw, text_only)
    assert text.startswith(PAGE)
    return text.removeprefix(PAGE).strip()


@pytest.mark.parametrize(
    ("entries", "line"),
    [
        ("/Widget /FT /Tx /T (rent) /V (900 a month)", '[form field "rent"] 900 a month'),
        ("/Widget /FT /Tx /T (f1) /TU (Tenant) /V <FEFF5F204E09>", '[form field "Tenant"] 张三'),
        ("/Widget /FT /Tx /T (rent) /V 5 0 R", '[form field "rent"] Long\ntext'),
        ("/Widget /FT /Tx /T (rent) /V null", '[form field "rent"] (empty)'),
        ("/Widget /FT /Tx /T (rent) /V (9) /F 2", '[hidden form field "rent"] 9'),
        ("/Widget /FT /Btn /T (pets) /V /Yes", '[form field "pets"] ticked'),
        ("/Widget /FT /Btn /T (pets) /AS /Off", '[form field "pets"] not ticked'),
        ("/Widget /FT /Ch /T (day) /Opt [[(1) (Mon)] [(2) (Tue)] (Wed)] /V [(2) (Wed)]", '[form field "day"] Tue, Wed'),
        ("/Widget /FT /Sig /T (owner) /V << /Name (Ada) >>", '[form field "owner"] signed by Ada'),
        (r"/Widget /FT /Btn /Ff 32768 /T (pets) /V /\376\377\000N\000o", '[form field "pets"] No'),
        ("/Widget /FT /Btn /Ff 65536 /T (print)", ""),
        ("/FreeText /Contents (Due on the 1st)", "[text box] Due on the 1st"),
        ("/Text /T (Ada) /RC (<body><p>Heat &amp; light</p></body>)", "[comment by Ada] Heat & light"),
        ("/Link /A << /URI (https://example.org/terms) >>", "[link] https://example.org/terms"),
        ("/Link /Dest [3 0 R /Fit]", ""),
        ("/Popup /Contents (A copy)", ""),
    ],
)
def test_a_form_value_or_an_annotation_follows_its_page_s_text(entries, line):
    assert added(pdf(stream("Long\rtext"), annotations=[f"/Subtype {entries}"])) == line


def test_a_field_is_given_once_with_what_it_inherits_whether_or_not_it_is_on_a_page():
    raw = pdf(
        "<< /T (term) /FT /Btn /Ff 32768 /V /1 /Opt [(Month) (Year)] /Kids [6 0 R 7 0 R] >>",
        "<< /Subtype /Widget /Parent 5 0 R /AS /Off >>",
        "<< /Subtype /Widget /Parent 5 0 R /AS /1 >>",
        "<< /T (office) /FT /Tx /Kids [9 0 R] >>",
        "<< /T (code) /V (B-7) /Parent 8 0 R >>",
        annotations=[6, 7],
        root="/AcroForm << /Fields [5 0 R 8 0 R] >>",
    )
    assert added(raw) == '[form field "term"] Year\n\n[on no page]\n[form field "office.code"] B-7'


@pytest.mark.parametrize(
    ("annotation", "root", "kind"),
    [
        ("/Subtype /StrikeOut", "", "struck-out text"),
        ("/Subtype /Ink", "", "drawn marks"),
        ("/Subtype /Stamp /Name /Approved", "", "stamps"),
        ("/Subtype /Widget /FT /Tx /T (day) /V <FEFFFEFF000054>", "", "damaged form values"),
        ("/Subtype /Sound", "", "Sound annotations"),
        ("/Subtype /FreeText /AP << /N 5 0 R >>", "", "text boxes"),
        ("/Subtype /Widget /FT /Tx /T (rent) /AP << /N 5 0 R >>", "", "form fields that hold no text"),
        ("/Subtype /Link", "/AcroForm << /Fields [] /XFA [(datasets) 5 0 R] >>", "an XFA form"),
        ("/Subtype /Link", "/AcroForm << /Fields [] /XFA 5 0 R >>", "an XFA form"),
        ("/Subtype /Link", "/Names << /EmbeddedFiles << /Names [(a.xml) 5 0 R] >> >>", "embedded files"),
    ],
)
def test_what_has_no_text_is_refused_or_else_named_in_the_text(annotation, root, kind):
    raw = pdf(stream("BT (900) Tj ET"), annotations=[annotation], root=root)
    with pytest.raises(InputError, match=re.escape(f"would not see: {kind}")):
        added(raw)
    assert added(raw, text_only=True).endswith(f"[not shown: {kind}]")


def test_a_lost_field_is_named_on_its_page_only():
    raw = pdf("<< /Subtype /Widget /V <FEFFFEFF000054> >>", annotations=[5], root="/AcroForm << /Fields [5 0 R] >>")
    assert added(raw, text_only=True) == "[not shown: damaged form values]"


def test_a_highlight_keeps_its_comment():
    raw = pdf(annotations=["/Subtype /Highlight /Contents (Too high)"])
    assert added(raw, text_only=True) == "[comment] Too high\n[not shown: highlights]"
