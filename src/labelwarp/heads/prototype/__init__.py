"""The default head: a mean for each class, compared under the warp (+W), with priors from +T and +Q."""
