"""scikit-learn's tests that may fail, by reason. docs/from-scikit-learn.md has each difference.

A name is that of a test function without `test_`, in any supported version of scikit-learn.
"""

DIFFERENCES = {
    "It uses scikit-learn's private parts": """
        gamma_scale get_default_scorer logistic_cv_multinomial_score
        logreg_predict_proba_multinomial svc_raises_error_internal_representation tweak_params
    """,
    "We deprecate nothing that scikit-learn does": """
        C_deprecated Cs_deprecated dual_deprecated intercept_scaling_deprecated
        l1_ratio_None_deprecated liblinear_deprecated logisticregression_warns_with_n_jobs
        logisticregressioncv_warns_with_use_legacy_attributes lr_scoring_warns penalty_deprecated
        probability_raises_futurewarning svc_nusvc_probA_probB_deprecated
        use_legacy_attributes_deprecated
    """,
    "`penalty` overrides `l1_ratio` and `C` without a warning": """
        l1_ratio_non_elasticnet lr_penalty_l1ratio_incompatible penalty_none
    """,
    "`solver` and `dual` have no effect, so they rule nothing out": """
        check_solver_option large_sparse_matrix liblinear_dual_random_state
        liblinear_multiclass_raises liblinear_with_large_values linearsvc_parameters
        logistic_regression_callback_support_warning tags
    """,
    "Sparse rows are accepted wherever dense ones are": "bad_input sparse_precomputed",
    "Our solvers start elsewhere and take other steps": """
        linear_svm_convergence_warnings newton_cholesky_fallback_to_lbfgs warm_start_newton_solver
        zero_max_iter
    """,
    "Two forms of one kernel agree within `tol`, not to the last digit": """
        custom_kernel_not_array_input precomputed svc_clone_with_callable_kernel
    """,
    "The intercept is not penalised": """
        dense_liblinear_intercept_handling sparse_liblinear_intercept_handling
    """,
    "Negative weights are an error": """
        negative_weight_equal_coeffs negative_weights_svc_leave_two_labels
    """,
    "A callable's matrix of the wrong shape is refused by `fit` already": "svr_errors",
    "Tied votes always break by score": "svc_ovr_tie_breaking",
    "`NuSVC` refuses a margin of 0": "n_iter_libsvm",
    "`coef_` is float64": "dtype_match",
    "The perceptron keeps its best weights": "perceptron_correctness",
    "Callbacks see the fit as one task, and get no routed metadata": """
        logistic_regression_callback_metadata logistic_regression_callback_support
        logistic_regression_fit_stopped_by_callback
        logistic_regression_passing_params_without_enabling_metadata_routing
    """,
    "The default grid is automatic": "multinomial_cv_iris",
    "A grid is scored from the smallest C upwards": "logistic_cv_mock_scorer",
    "Default folds follow the rows' content": "LogisticRegressionCV_on_folds",
    "A split with one class to train on is left out": "logistic_cv_folds_with_classes_missing",
    "`score` ignores weights that its scorer has declined": """
        lr_cv_scores_differ_when_sample_weight_is_requested
    """,
}
