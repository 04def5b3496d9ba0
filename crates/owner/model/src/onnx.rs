//! A model as an ONNX graph in double precision. The messages are the few of `onnx.proto` that it
//! needs, with their field numbers.

use priviot_learn::{Parameters, Term};
use prost::Message;

use crate::Model;

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;
const DOUBLE: i32 = 11;
const INPUT: &str = "features";

#[derive(Message)]
struct ModelProto {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    metadata_props: Vec<Property>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Property {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    output: Vec<ValueInfo>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(double, repeated, tag = "10")]
    double_data: Vec<f64>,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    r#type: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = "1")]
    tensor_type: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    dim_value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    dim_param: Option<String>,
}

/// Any number of rows, with this many columns.
fn matrix(name: &str, columns: usize) -> ValueInfo {
    let rows = Dimension { dim_value: None, dim_param: Some("rows".into()) };
    let shape =
        Shape { dim: vec![rows, Dimension { dim_value: Some(columns as i64), dim_param: None }] };
    ValueInfo {
        name: name.into(),
        r#type: Some(Type {
            tensor_type: Some(TensorType { elem_type: DOUBLE, shape: Some(shape) }),
        }),
    }
}

impl Graph {
    /// Applies an operator to the previous node's output and, if given, a constant.
    fn then(&mut self, operator: &str, constant: Option<(&[usize], Vec<f64>)>) {
        let mut input =
            self.node.last().map_or_else(|| vec![INPUT.into()], |node| node.output.clone());
        if let Some((dims, double_data)) = constant {
            let name = format!("constant{}", self.node.len());
            input.push(name.clone());
            self.initializer.push(Tensor {
                dims: dims.iter().map(|&size| size as i64).collect(),
                data_type: DOUBLE,
                name,
                double_data,
            });
        }
        self.node.push(Node {
            input,
            output: vec![format!("value{}", self.node.len())],
            op_type: operator.into(),
        });
    }

    fn score(&mut self, parameters: Parameters) {
        match parameters {
            Parameters::Linear(line) => self.affine(line.coefficients, vec![line.intercept]),
            Parameters::Network(network) => {
                let terms = network.means.len();
                self.then("Sub", Some((&[terms], network.means)));
                self.then("Div", Some((&[terms], network.deviations)));
                let by_term = (0..terms)
                    .flat_map(|term| network.hidden_weights.iter().map(move |unit| unit[term]));
                self.affine(by_term.collect(), network.hidden_biases);
                self.then("Relu", None);
                self.affine(network.output_weights, vec![network.output_bias]);
            }
        }
    }

    /// `weights` has a row for each input and a column for each bias.
    fn affine(&mut self, weights: Vec<f64>, biases: Vec<f64>) {
        self.then("MatMul", Some((&[weights.len() / biases.len().max(1), biases.len()], weights)));
        self.then("Add", Some((&[biases.len()], biases)));
    }
}

impl Model {
    /// One input, `features`, with a column for each term. One output: `prediction`, or a
    /// classifier's `probability`. The metadata names the terms.
    pub fn to_onnx(&self) -> Vec<u8> {
        let terms = self.terms.len();
        let mut graph = Graph { name: "priviot".into(), ..Graph::default() };
        self.parameters().into_iter().for_each(|parameters| graph.score(parameters));
        let output = if self.classes.is_some() { "probability" } else { "prediction" };
        graph.then(if self.classes.is_some() { "Sigmoid" } else { "Identity" }, None);
        graph.node.last_mut().into_iter().for_each(|node| node.output = vec![output.into()]);
        graph.input = vec![matrix(INPUT, terms)];
        graph.output = vec![matrix(output, 1)];

        let metadata = [
            ("target", serde_json::json!(self.target)),
            ("classes", serde_json::json!(self.classes)),
            ("features", serde_json::json!(self.terms.iter().map(Term::name).collect::<Vec<_>>())),
            ("terms", serde_json::json!(self.terms)),
            ("trust", serde_json::json!(self.provenance.trust)),
        ];
        let model = ModelProto {
            ir_version: IR_VERSION,
            producer_name: "priviot".into(),
            graph: Some(graph),
            opset_import: vec![OperatorSet { version: OPERATOR_SET }],
            metadata_props: metadata
                .into_iter()
                .map(|(key, value)| Property { key: key.into(), value: value.to_string() })
                .collect(),
        };
        model.encode_to_vec()
    }
}
