"""Flower's nodes as one function in this process."""

from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.supercore.task_identity import TaskIdentity

TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1


def record(arrays):
    return ArrayRecord({name: Array(each) for name, each in arrays.items()})


class Nodes:
    """`answer(node, round, model)` gives a model and a row count, or a whole reply's content or error."""

    def __init__(self, ids, answer):
        self.ids, self.answer = list(ids), answer

    def get_node_ids(self):
        return self.ids

    def send_and_receive(self, messages, timeout=None):
        return [self._reply(each) for each in messages][::-1]

    def _reply(self, message):
        model = {name: each.numpy() for name, each in message.content["arrays"].items()}
        said = self.answer(message.metadata.dst_node_id, message.content["config"]["server-round"], model)
        if isinstance(said, tuple):
            said = RecordDict({"arrays": record(said[0]), "metrics": MetricRecord({"num-examples": said[1]})})
        return Message(said, reply_to=message)
