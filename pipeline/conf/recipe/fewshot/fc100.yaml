prior: {edges: fitted}
