//! A model as an ONNX graph in double precision.

mod forest;
mod messages;

use priviot_error::{Code, Result, setting::HORIZON};
use priviot_learn::{Forest, Line, Parameters, Term};
use prost::Message;
use serde_json::json;

use self::messages::{
    Attribute, DOUBLE, Graph, ModelProto, Node, OperatorSet, Property, Tensor, matrix,
};
use crate::{Model, Named};

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;
const TREES_DOMAIN: &str = "ai.onnx.ml";
const TREES_OPERATOR_SET: i64 = 3;
const INPUT: &str = "features";

impl Graph {
    /// The last node's.
    fn value(&self) -> String {
        self.node.last().map_or(INPUT.into(), |node| node.output[0].clone())
    }

    fn add(&mut self, operator: &str, input: Vec<String>) -> &mut Node {
        let place = self.node.len();
        let output = vec![format!("value{place}")];
        self.node.push(Node { input, output, op_type: operator.into(), ..Node::default() });
        &mut self.node[place]
    }

    /// Applies an operator to the last node's output.
    fn then(&mut self, operator: &str) -> &mut Node {
        self.add(operator, vec![self.value()])
    }

    /// Likewise, with a constant of these dimensions as its second input.
    fn then_with(&mut self, operator: &str, dims: &[usize], constant: Vec<f64>) {
        let name = format!("constant{}", self.node.len());
        self.initializer.push(Tensor::new(name.clone(), dims, constant));
        self.then(operator).input.push(name);
    }

    fn score(&mut self, parameters: Parameters) {
        match parameters {
            Parameters::Linear(line) => self.lines(vec![line]),
            Parameters::Lines(lines) => self.lines(lines),
            Parameters::Network(network) => {
                let terms = network.means.len();
                self.then_with("Sub", &[terms], network.means);
                self.then_with("Div", &[terms], network.deviations);
                self.affine(&network.hidden_weights, network.hidden_biases);
                self.then("Relu");
                self.affine(network.output_weights.all(), network.output_bias.all().into());
            }
            Parameters::Forest(forest) => self.forest(forest),
        }
    }

    fn lines(&mut self, lines: Vec<Line>) {
        let (weights, biases): (Vec<_>, _) =
            lines.into_iter().map(|line| (line.coefficients, line.intercept)).unzip();
        self.affine(&weights, biases);
    }

    /// For each output, a weight for each input, and a bias.
    fn affine(&mut self, weights: &[Vec<f64>], biases: Vec<f64>) {
        let inputs = weights.first().map_or(0, Vec::len);
        let by_input = (0..inputs).flat_map(|input| weights.iter().map(move |own| own[input]));
        self.then_with("MatMul", &[inputs, biases.len()], by_input.collect());
        self.then_with("Add", &[biases.len()], biases);
    }

    /// The operator compares in double precision, but gives its sum in single.
    fn forest(&mut self, forest: Forest) {
        let trees = self.then("TreeEnsembleRegressor");
        trees.domain = TREES_DOMAIN.into();
        trees.attribute = forest::attributes(&forest);
        self.then("Cast").attribute.push(Attribute::integer("to", DOUBLE.into()));
        self.then_with("Add", &[forest.base.len()], forest.base);
        if let Some(term) = forest.anchor {
            let change = self.value();
            self.initializer.push(Tensor::index("anchor".into(), term));
            self.add("Gather", vec![INPUT.into(), "anchor".into()])
                .attribute
                .push(Attribute::integer("axis", 1));
            self.then("Add").input.push(change);
        }
    }
}

impl Model {
    /// One input, `features`, with a column for each term. One output: `prediction`, or a
    /// classifier's `probability`. The metadata names the terms.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        if !self.further_horizons.is_empty() {
            let hint = format!("write JSON, or train with one {HORIZON}");
            return Err(Code::Usage.error("an ONNX file holds the model of one horizon", hint));
        }
        let parameters = self.parameters()?.clone();
        let outputs = parameters.outputs();
        let mut graph = Graph { name: "priviot".into(), ..Graph::default() };
        graph.score(parameters);
        let (operator, output) = match (&self.classes, outputs) {
            (None, _) => ("Identity", "prediction"),
            (Some(_), 1) => ("Sigmoid", "probability"),
            (Some(_), _) => ("Softmax", "probability"),
        };
        graph.then(operator).output = vec![output.into()];
        graph.input = vec![matrix(INPUT, self.terms.len())];
        graph.output = vec![matrix(output, outputs)];

        let derived = self.derived.iter().map(|own| (own.column.name.clone(), &own.expression));
        let metadata = [
            ("target", json!(self.target)),
            ("classes", json!(self.classes)),
            ("threshold", json!(self.threshold)),
            ("interval", json!(self.interval)),
            ("features", json!(self.terms.iter().map(Term::name).collect::<Vec<_>>())),
            ("terms", json!(self.terms)),
            ("derived", json!(Named::from_iter(derived))),
            ("trust", json!(self.provenance.trust)),
        ];
        let of_trees = self.forest.as_ref().map(|_| (TREES_DOMAIN, TREES_OPERATOR_SET));
        let sets = [("", OPERATOR_SET)].into_iter().chain(of_trees);
        let model = ModelProto {
            ir_version: IR_VERSION,
            producer_name: "priviot".into(),
            graph: Some(graph),
            opset_import: sets
                .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
                .collect(),
            metadata_props: metadata
                .into_iter()
                .map(|(key, value)| Property { key: key.into(), value: value.to_string() })
                .collect(),
        };
        Ok(model.encode_to_vec())
    }
}
