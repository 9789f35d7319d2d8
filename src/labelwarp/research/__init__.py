"""The two papers, reproduced. Each entry imports only those above it.

settings, results             what a run is given, and what it records
data, losses, networks        data sets; functions of tensors; backbones, decoders and the warp in a network
training, evaluation          the loop and what it trains; intervals and exhibits
task                          pretraining and fine-tuning, which both tasks share
fewshot, partly_labelled      the tasks
export, report                ONNX files; pages, tables and figures
"""
