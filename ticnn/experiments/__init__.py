"""The experiments of both papers. `run.run_experiment` runs one; only `retrieval` needs FAISS.

An experiment is a module with `run(data, study, plan) -> Results` and two plans, or sets of
settings: `FULL`, which is the paper's, and `QUICK`.

    Experiment   Reruns                        Its own parts
    mnist        Shen et al. (2016), Table 1   digit_networks
    classify     Tables 2 and 3                classifiers, photo_sets
    invariance   Figure 5                      firing_counts
    retrieval    Table 4                       bag_of_words, exact_scores
    tiled        Le et al. (2010)              tiled_plan, tiled_trials, tiled_networks, svm

They share `plans` (checking and changing settings), `study` (caching and resuming), `datasets`,
`supervised` (the training loop), `results` and `figures`.
"""
