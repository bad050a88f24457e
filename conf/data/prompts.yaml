# Prompts and responses, for task=generation: two columns, Alpaca-style records, or chat messages.
_target_: grmp.data.prompts.load
path: null # a CSV, TSV, JSON, JSON Lines or Parquet file
test_path: null # null: test rows are drawn from path too
name: null # a data set on the hub, in place of path
subset: null
prompt_column: null # a name or a position from 1; null: found
response_column: null
label_column: null # groups of rows, by which partition=dirichlet deals them
client_column: null # assigns rows to clients, with partition=column
skip_incomplete: false # leave out and count rows with an empty prompt or response, instead of stopping
encoding: utf-8-sig # UTF-8, with or without a byte-order mark
separator: null # one character, or tab; null: found
header: null # true, false or its row number; null: found
train_size: null # rows shared among the clients; null: all that the other splits leave
test_size: null # null: all the separate test rows, or else 20% of the rows, at most 10,000
validation_size: null # for choosing settings; null: 5% of the rows, at most 500
server_size: null # rows that a defense may own; null: 5% of the rows, at most 500
