settings: {dataset: fc100, preset: long, head.name: ridge}
