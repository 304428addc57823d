from cfsolve import Schema
from cfsolve.layout import Layout
from cfsolve.models.boosters import as_estimator
from cfsolve.models.forms import Forms
from cfsolve.models.predictor import Predictor


def forms_of(model, data):
    schema = Schema.infer(data)
    layout = Layout(schema.features, schema.dtypes)
    return Forms([Predictor(as_estimator(model), list(data))], layout), layout
