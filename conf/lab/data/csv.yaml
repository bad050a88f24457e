# Your own table: one column of classes, and columns of numbers.
_target_: grmp.lab.table.load
path: null
label_column: null # a name; null: found, if only one column looks like classes
ignore: [] # columns to leave out
unlabelled: null # labels whose rows are left out and counted, such as [-1]; null: -, ?, n/a and NaN
decimal: null # point or comma; null: whichever suits all numbers
encoding: utf-8-sig
separator: null # null: found from the file
header: null # true, false or its row number; null: found from the file
