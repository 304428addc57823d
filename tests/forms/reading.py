from cfsolve import Schema
from cfsolve.forms.lowering.build import Forms
from cfsolve.models.adapters import as_estimator
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout


def forms_of(model, data):
    schema = Schema.infer(data)
    layout = Layout(schema.features, schema.dtypes)
    return Forms([Predictor(as_estimator(model), list(data))], layout), layout
