"""The two papers, reproduced. Each entry imports only those above it.

settings, results             what a run is given, and what it records
data, losses, networks        data sets; functions of tensors; backbones, decoders and the warp in a network
training, evaluation          the loop and what it trains; the comparison of arms
task                          pretraining, fine-tuning and scoring, which both tasks share
fewshot, partly_labelled      the tasks
export, report                ONNX files; pages, tables and figures
"""
