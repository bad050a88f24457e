# Its settings are the groups data, model, tuning and target.
_target_: grmp.tasks.text.task.TextClassification
