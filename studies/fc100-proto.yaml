settings: {dataset: fc100, preset: cpu, head.name: proto}
