"""The English with which a response announces, hedges, withdraws or merely mentions an answer.

Every repetition is bounded or cannot backtrack, because these run over whatever a model wrote.
"""

import re


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.I | re.X)


_IS = r"""(?:["']?[ ]{0,3}(?::=|:|=|→|—|[ ]-[ ])|[ ](?:is|are|should[ ]be|must[ ]be|will[ ]be|becomes)\b
    (?![ ](?:based|derived|consistent|unique|optimal|verified|confirmed
        |(?:correct|right|valid)[ ](?:as|because|since))\b)
    [ ]?:?)"""
_RESULT = r"(?:answers?|solution|result|output|response)"
_THING = (
    r"(?:moves?|move[ ]sequence|sequence|line|plan|grid|list|value|count|total|product|molecule|SMILES|FEN|position)"
)

_REDONE = r"""re-?(?:computing|counting|calculating)(?:[ ](?:it|this))?[ ](?:gives|yields)|on[ ]second[ ]thoughts?
    |(?:fixed|corrected|revised|updated)(?:[ ][a-z]{1,12})?(?=:)|instead(?=:)|it[ ]is[ ]really"""

CUE = _pattern(
    rf"""(?P<marker>(?<!\bre)(?<!\bdis)solution["']?\s{{0,20}}:?=[=>]?)
    |(?P<final>\b(?:final|correct|corrected|revised|actual|updated|right|true)[ _](?:final[ ])?(?:answers?|solution)
        (?:[ ]\([^()\n]{{1,40}}\))?(?:{_IS}|[ ]*+(?=\n))|(?m:^)[\# ]{{0,6}}final:)
    |(?P<stated>\b(?:answers?|solution|(?:best|winning)[ ](?:next[ ])?(?:(?:three|3)[ ])?(?:next[ ])?moves?
        |(?:final|correct|corrected)[ ](?:result|{_THING}))(?:[ ]to[ ]the[ ](?:final[ ])?[a-z]{{1,12}})?{_IS}
        |(?m:^)[\# ]{{0,6}}(?:answer[ ]*+(?=\n)|result:))
    |(?P<amended>\b(?:{_REDONE}|(?:it|that|this|{_RESULT}|{_THING})(?:[ ]is|'s|[ ]should[ ](?:be|read)|[ ]must[ ]be)
        |I[ ](?:meant?|get)|make[ ](?:that|it)|correction[ ]?:|corrected[ ]?:|or[ ]rather)(?!\w)
        (?![ ](?:right|correct|wrong|incorrect|fine|ok|okay|not|indeed|consistent|valid)\b)[ ]?[:,]?)"""
)
"""Words that announce an answer, strongest first. `amended` counts only after second thoughts."""

PLACEHOLDER = _pattern(
    r"""[\s"']{0,8}(?:
        (?:\.\.\.)(?![ ]?[KQRBNOa-h][a-h1-8x-])
        |<(?:[a-z0-9]{1,12}[ _]){0,6}(?:answer|integer|int|str|string|moves?|list|FEN|SAN|value|number|SMILES|dict
            |result|solution|notation)\b[\w \[\]]{0,60}>
        |\[(?:answer|value|result)\]
        |\[\s?(?:\.\.\.|move_?[01]\b|row_?[01]\b|(?:your[ ])?answer[ ](?:for|to|here)\b[^\[\]:=\n]{0,20}[,\]])
            [^\[\]\n]{0,400}\]?
        |\{\s?(?:\.\.\.|"\w{1,30}":[ ]?(?:<[a-z]|answer[ ]to|\.\.\.))[^{}\n]{0,400}\}
    )"""
)
"""What stands for the answer in a format that is being quoted."""
ABOUT_FORMAT = _pattern(r"\b(?:format|formatted|form|template|prefix|marker|notation|requested|required|instructed)\b")
ENDS_A_MENTION = _pattern(r"""[ ]?["'][ ,.)]""")
EXAMPLE = _pattern(r"""(?:\be\.g\.|\bexamples?\b(?:[ ](?:format|was|is|of[ ]the[ ]format))*|\bfor[ ]instance|\bsuch[ ]as
    |\bformat(?:ted)?[ ]like)[ ,:("']{0,6}\Z""")
CONDITION = _pattern(r"\b(?:if|unless|suppose|supposing)\b")
COUNTERFACTUAL = _pattern(
    r"""\b(?:if\b.*\b(?:had|were|instead|other[ ]way)|otherwise|would)\b|\A\W*(?:had|were)\b
    |\b(?:earlier|previous|old|initial|original|sample)[ ](?:[a-z]+[ ])?["']?\Z
    |\b(?:(?:previously|earlier|initially|at[ ]first),?[ ]I|I[ ](?:previously|initially|first))
        [ ](?:wrote|said|gave|had|got)[ :"']{1,3}\Z"""
)
ABOUT_A_PART = _pattern(
    r"\b(?:for|in|on|of|to)\b[\w -]{0,30}\b(?:example|sample|sub-?problem|node|part|case|Q\d)|\A\W*there\b"
)
CONCLUDING = _pattern(r"\W{0,6}(?:(?:so|thus|therefore|hence|finally|overall|in[ ]conclusion)\b[,:]?[ ]?)")
BARE_OPENING = _pattern(r"\W{0,6}(?:(?:the|my|our)[ ])?")

_PERHAPS = r"(?:maybe|possibly|perhaps|probably|alternatively|else|even|also|equivalently)"
ALTERNATIVE = _pattern(
    rf"""[\s"'<>()\[\],.;:?—-]{{0,8}}(?:(?:I'm[ ]|I[ ]am[ ])?(?:not[ ]|un)(?:sure|certain)[ ,;:]{{1,2}})?
    (?:[a-z]{{1,12}}[ ,(]{{1,3}}|if[ ][^.\n]{{1,60}}[,;][ ])??
    (?:(?:or|otherwise|and/or|{_PERHAPS}
        |(?:but[ ]|though[ ]|although[ ])?(?:it[ ])?(?:could|might|may)(?:[ ]also)?[ ]be
        |another[ ](?:possibility|option|candidate)[ ]is|alternative|vs)\b[ ,.:]{{0,3}}){{1,4}}
    (?:it[ ]is[ ]|it's[ ]|(?:the[ ])?(?:answer|solution)[ ]?(?:is|=|:))?[\s"'<(\[]{{0,6}}"""
)
"""The whole gap between two answers that are both on offer."""
ALSO = _pattern(r"[ ,]{1,2}(?:instead|also|too|is|works|would|could|might|depending|if)\b")
SLIP = _pattern(r"""[\s"',.(—-]{1,8}(?:(?:no|wait|actually|sorry|oops)\b[ ,.!:]{1,3}){1,3}["']?""")
"""The whole gap between an answer and its instant correction."""
OR_ELSE = _pattern(rf"\b(?:or|alternatively)(?:[ ,]{{1,2}}{_PERHAPS})?[\s,:(]{{0,4}}(?:the[ ])?\Z")
LISTED = _pattern(r"""["']?[ ]?(?:[,;/|~&+]|,?[ ]?and|to)[ ]?["']?""")
CLAUSE_END = _pattern(
    r"""[ "'>\])}]{0,4}(?:in[ ](?:total|all)|altogether|overall|after[ ]all)?(?:[.,;?!\n(]|or\b|\Z)"""
)
INEXACT_AFTER = _pattern(r"[ ,(]{0,3}(?:or[ ](?:more|less|fewer|so|higher|lower|above|below|greater)\b|±|\+/-)")
INEXACT_BEFORE = _pattern(
    r"""(?:\bnot(?:[ ]be)?|n't(?:[ ]be)?|\bcannot[ ]be|\bnever|\bexcept
    |\b(?:ruled?[ ]out|reject(?:ed)?|discard(?:ed)?|eliminated?)|\b(?:wrong|incorrect)[ ]answer(?:[ ]is|[ ]was|:)
    |(?<!needs[ ])(?<!need[ ])(?<!requires[ ])(?<!with[ ])\bat[ ](?:least|most)
    |\b(?:more|less|fewer|greater|other|rather)[ ]than
    |\binstead[ ]of|\bup[ ]to|\bover|\bunder|\bbetween|[≥≤≠]|[<>!]=|(?<![-=])>|<[ ])[ "']{0,3}\Z"""
)
REJECTED_AFTER = _pattern(
    r"""[ "',)]{0,4}(?:(?:but|which)[ ])?(?:(?:that|it|this)[ ])?(?:(?:is|was)[ ](?:wrong|incorrect|illegal|impossible
    |not[ ](?:right|correct|the[ ]answer))|fails|does[ ]?n[o']t[ ]work|I[ ](?:reject|discard|rule))"""
)

SECOND_THOUGHTS = _pattern(
    r"""\b(?:wait|actually|oops|sorry|hmm+|hold[ ]on|correction|corrected|mistaken?|error|typo|wrong|incorrect
    |miscounted|miscalculated|rather|I[ ]meant?|scratch[ ]that|on[ ](?:second[ ]thought|reflection)
    |re-?(?:check|comput|count|do)\w*)\b"""
)
REVISING = _pattern(
    r"""\b(?:(?:ignore|disregard)[ ](?:that|my|the[ ](?:[a-z]{1,12}[ ])?above|the[ ]previous)|apologies
    |(?:I|this|that)[ ](?:overlook(?:s|ed)|forg[eo]ts?|misse[sd]|misreads?|dropped|omit(?:s|ted)))\b"""
)
"""An admission that the standing answer has a flaw."""
CORRECTING = _pattern(
    rf"""\b(?:actually|oops|sorry|no(?=[,:.!])|correction|corrected|mistaken?|typo|wrong|incorrect|miscounted
    |miscalculated|misread|{_REDONE}|rather|I[ ]meant?|scratch[ ]that|make[ ]that)\b"""
)
"""Second thoughts that are more than a wish to check."""
WITHDRAWAL = _pattern(
    r"""(?P<exclaimed>\b(?:wait|actually|oops|sorry|hmm+|no|hold[ ]on)\b[ ,.!:—-]{1,4})?
    (?:(?<!if[ ])(?<!unless[ ])(?<!whether[ ])
        \b(?:that|this|it|the[ ]above|(?:that|this|my)[ ](?:answer|solution|result))
        (?:[ ]is|'s|[ ]was)[ ](?:actually[ ])?(?:wrong|incorrect|mistaken|not[ ](?:right|correct)|a[ ](?:mistake|typo))
    |\b(?:that|this)[ ](?:isn't|can't[ ]be|cannot[ ]be)[ ](?:right|correct)
    |\b(?:scratch|ignore|disregard)[ ](?:that|this|my|the[ ]above)(?=[ ]?[.,;:!\n—-]|[ ]answer|\Z)
    |\bI[ ](?:retract|withdraw|reject)[ ](?:that|this|it|my)
    |\bI[ ]give[ ]up(?![ ]on)
    |(?(exclaimed)(?:I[ ](?:made[ ]an?[ ](?:mistake|error)|miscounted|miscalculated)
        |(?:that|this)[ ](?:fails|violates|does[ ]?n[o']t[ ](?:work|satisfy|fit)))|(?!)))"""
)
REAFFIRMED = _pattern(
    r"\b(?:(?:answer|solution|result|it)[ ](?:still[ ])?(?:stands|holds"
    r"|is[ ]unchanged)|(?:right|correct)[ ]after[ ]all)"
)
GIVING_UP = _pattern(
    r"""\b(?:unknown|undetermined|unsure|unsolved|n/a|no[ ](?:valid[ ])?(?:answer|solution|idea)|give[ ]up
    |(?:cannot|can't|could[ ]?n[o']t|unable[ ]to|do[ ]?n[o']t|did[ ]?n[o']t|failed[ ]to)[ ](?:be[ ])?
        (?:determine|finish|solve|know|complete|compute|answer))"""
)

VARIABLE = _pattern(r"[ ]{0,3}(?:[a-z_.]{1,20}\()?([a-z_]\w{0,40})\)?[ ;.]{0,3}(?:\#[^\n]*)?(?:\n|\Z)")
"""All that follows a marker in `solution = moves`."""
CODE = _pattern(r"[ ]{0,3}(?:[a-z_][\w.]{0,40}[(\[]|[a-z]{1,20}_\w|\{[a-z_]\w{0,40}\})")
"""A value that only running the code would give."""
MENTIONING = _pattern(r"\b(?:this|that|assert|if|while)[ ]\Z")
PROVISIONAL = _pattern(r"\b(?:intermediate|partial|provisional)[ ](?:value|result|answer|sum|count)\b")
ABOVE = _pattern(r"[ (<\[]{0,3}(?:(?:see|as|the)[ ](?:[a-z]{1,12}[ ]){0,3})?above\b")

GUESSING = _pattern(r"\b(?:guess|estimate|likely)\b")

EQUALS = _pattern(r"(?:[^a-z\n,;=→≡]|\bmod\b){0,200}?\s{0,4}(?:=>?|→|->|≡)[ ]{0,3}")
"""The whole gap between some working and its result."""
INTRODUCTION = _pattern(
    r"(?:\b(?:is|are|be|was|equals?|gets?|gives?|yields?|obtain|needs?|requires?|play|plays|choose)"
    r"|[=:→])[\s\"'<]{0,6}\Z"
)
ASIDE = _pattern(
    r"(?:\([^()]{0,200}|\b(?:because|since|which|where|as|checked|verified|using|with|after)\b[^,;:.\n]{0,200})\Z"
)
