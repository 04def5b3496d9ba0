//! Trees as the attributes of a `TreeEnsembleRegressor`.

use priviot_learn::{Child, Forest, Tree};

use super::messages::{Attribute, Tensor};

/// By column, as ONNX has them.
#[derive(Default)]
struct Ensemble {
    trees: Vec<i64>,
    ids: Vec<i64>,
    modes: Vec<&'static str>,
    terms: Vec<i64>,
    thresholds: Vec<f64>,
    missing_above: Vec<i64>,
    above: Vec<i64>,
    not_above: Vec<i64>,
    leaf_trees: Vec<i64>,
    leaf_ids: Vec<i64>,
    leaf_outputs: Vec<i64>,
    leaf_values: Vec<f64>,
}

struct Test {
    term: usize,
    threshold: f64,
    missing_above: bool,
    above: i64,
    not_above: i64,
}

impl Ensemble {
    /// A leaf, unless it has a test.
    fn add_node(&mut self, tree: i64, id: i64, test: Option<Test>) {
        self.modes.push(if test.is_some() { "BRANCH_GT" } else { "LEAF" });
        let none = Test { term: 0, threshold: 0.0, missing_above: false, above: 0, not_above: 0 };
        let test = test.unwrap_or(none);
        self.trees.push(tree);
        self.ids.push(id);
        self.terms.push(test.term as i64);
        self.thresholds.push(test.threshold);
        self.missing_above.push(test.missing_above.into());
        self.above.push(test.above);
        self.not_above.push(test.not_above);
    }

    fn add_leaf(&mut self, tree: i64, id: i64, output: usize, value: f64) {
        self.add_node(tree, id, None);
        self.leaf_trees.push(tree);
        self.leaf_ids.push(id);
        self.leaf_outputs.push(output as i64);
        self.leaf_values.push(value);
    }

    /// A branch on several levels becomes a chain of tests, any of which sends a row right.
    fn add_tree(&mut self, number: i64, tree: &Tree) {
        let mut firsts = vec![0];
        for branch in &tree.branches {
            firsts.push(firsts[firsts.len() - 1] + branch.terms.len() as i64);
        }
        let first_leaf = firsts[tree.branches.len()];
        let mut leaves = Vec::new();
        for (branch, first) in tree.branches.iter().zip(&firsts) {
            let [left, right] = [branch.left, branch.right].map(|child| match child {
                Child::Branch(index) => firsts[index],
                Child::Value(value) => {
                    leaves.push(value);
                    first_leaf + leaves.len() as i64 - 1
                }
            });
            let last = first + branch.terms.len() as i64 - 1;
            for (&term, id) in branch.terms.iter().zip(*first..) {
                let test = Test {
                    term,
                    threshold: branch.threshold,
                    missing_above: !branch.missing_left,
                    above: right,
                    not_above: if id == last { left } else { id + 1 },
                };
                self.add_node(number, id, Some(test));
            }
        }
        for (value, id) in leaves.into_iter().zip(first_leaf..) {
            self.add_leaf(number, id, tree.output, value);
        }
    }
}

/// Without the forest's base and anchor.
pub fn attributes(forest: &Forest) -> Vec<Attribute> {
    let mut all = Ensemble::default();
    forest.trees.iter().zip(0..).for_each(|(tree, number)| all.add_tree(number, tree));
    if forest.trees.is_empty() {
        all.add_leaf(0, 0, 0, 0.0);
    }
    let doubles = |values: Vec<f64>| Tensor::new(String::new(), &[values.len()], values);
    vec![
        Attribute::integer("n_targets", forest.base.len() as i64),
        Attribute::integers("nodes_treeids", all.trees),
        Attribute::integers("nodes_nodeids", all.ids),
        Attribute::texts("nodes_modes", all.modes),
        Attribute::integers("nodes_featureids", all.terms),
        Attribute::tensor("nodes_values_as_tensor", doubles(all.thresholds)),
        Attribute::integers("nodes_missing_value_tracks_true", all.missing_above),
        Attribute::integers("nodes_truenodeids", all.above),
        Attribute::integers("nodes_falsenodeids", all.not_above),
        Attribute::integers("target_treeids", all.leaf_trees),
        Attribute::integers("target_nodeids", all.leaf_ids),
        Attribute::integers("target_ids", all.leaf_outputs),
        Attribute::tensor("target_weights_as_tensor", doubles(all.leaf_values)),
    ]
}
