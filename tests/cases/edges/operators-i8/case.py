from support.operators import operators_case


def case():
    return operators_case(8)
