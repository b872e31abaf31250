use rule step as fit_line with:
    input:
        model=parent("model"),
    output:
        touch(receipt("fit_line")),


use rule step as evaluate_line with:
    input:
        model=parent("model"),
    output:
        touch(receipt("evaluate_line")),
