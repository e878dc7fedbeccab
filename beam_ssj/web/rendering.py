"""How elements show, after the HTML standard's section on rendering."""

NEVER_SHOWN = "script style template iframe noembed noframes datalist rp"
SET_APART = """address article aside blockquote body br button caption center dd desc details dialog
    dir div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr input
    legend li listing main marquee menu nav ol optgroup option p plaintext pre rt search section
    select summary table tbody td text textarea tfoot th thead title tr ul xmp"""
