"""A structural equation model and a latent class model, each fitted to real data."""

import latentia as lt

DEMOCRACY = """
    ind60 =~ x1 + x2 + x3
    dem60 =~ y1 + y2 + y3 + y4
    dem65 =~ y5 + y6 + y7 + y8

    dem60 ~ ind60
    dem65 ~ ind60 + dem60

    y1 ~~ y5
    y2 ~~ y4 + y6
    y3 ~~ y7
    y4 ~~ y8
    y6 ~~ y8
"""

print("Industrialization and political democracy in 75 countries (Bollen, 1989)\n")
print(lt.sem(DEMOCRACY, lt.datasets.political_democracy()))

print("\n\nSeven pathologists' ratings of 118 slides (Agresti, 2002)\n")
print(lt.lca(lt.datasets.carcinoma(), n_classes=3))
