"""The SAGA workload in scikit-learn."""
import warnings

from sklearn import exceptions, linear_model

from harness import case, digits, report


@case("saga")
def saga():
    x, y = digits()
    epochs, penalty = 5, 1e-4
    warnings.filterwarnings("ignore", category=exceptions.ConvergenceWarning)
    fit = linear_model.LogisticRegression(
        C=1 / penalty / len(y), solver="saga", tol=0, max_iter=epochs, fit_intercept=False).fit
    return lambda: fit(x, y), epochs


report("scikit-learn")
