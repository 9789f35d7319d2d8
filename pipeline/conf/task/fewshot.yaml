task: fewshot
