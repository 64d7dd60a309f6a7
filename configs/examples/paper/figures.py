import matplotlib.pyplot as plt


def against_oracle(summary, styles, labels, oracle):
    """Each method's MSE against the oracle's, with a point for each condition."""
    mse = dict(list(summary[summary.measure == "mse"].groupby("method", sort=False)))
    ideal = mse.pop(oracle).value
    figure, axes = plt.subplots()
    axes.plot(ideal, ideal, label=labels.get(oracle, oracle), **styles[oracle])
    for method, cells in mse.items():
        label = labels.get(method, method)
        axes.errorbar(ideal, cells.value, 1.96 * cells.mcse, label=label, **styles[method])
    axes.set(xlabel="MSE of the oracle", ylabel="MSE")
    axes.legend()
    return figure
