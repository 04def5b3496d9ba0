//! A query once its names and types are known. Most of SQL's functions are spelled out in these few
//! kinds of nodes, which both the engine and SQLite can compute.

use std::rc::Rc;

use priviot_learn::expression::{Binary, Comparison, TimeOperator, Unary};

use crate::{Interval, Place, Type, Value, pattern::Pattern, tables::Table};

/// Tells apart the relations and subqueries of one statement.
pub type Id = usize;
/// An index into the statement's zones.
pub type ZoneId = usize;
pub const UTC: ZoneId = 0;
pub const OWN_ZONE: ZoneId = 1;

pub struct Select {
    pub from: Option<Relation>,
    pub conditions: Vec<Expr>,
    pub outputs: Vec<(String, Expr)>,
    pub is_distinct: bool,
    pub order: Vec<(Expr, Direction)>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Direction {
    pub is_descending: bool,
    pub nulls_first: bool,
}

pub enum Relation {
    Stream(Id, Rc<Table>),
    /// One of the system's tables, with its number of columns.
    Rows(Id, usize, Vec<Vec<Value>>),
    Values(Id, Vec<Vec<Expr>>),
    Series {
        id: Id,
        bounds: [Expr; 2],
        next: Expr,
    },
    Select(Id, Box<Select>),
    /// With its operator in SQL.
    Set(Id, &'static str, Box<[Select; 2]>),
    Join(Join, Box<[Relation; 2]>, Option<Expr>),
    Groups(Box<Groups>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    Inner,
    Left,
    Right,
    Full,
}

/// Its columns are its keys, and then its aggregates.
pub struct Groups {
    pub id: Id,
    pub from: Option<Relation>,
    pub conditions: Vec<Expr>,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Expr>,
    pub gaps: Option<Gaps>,
}

/// Asks for the periods that have no rows.
#[derive(Clone)]
pub struct Gaps {
    /// The key: operators of the calendar around `time`.
    pub period: Expr,
    pub time: Expr,
    /// Conditions on `time`, beside those of the query, that say where to start and end.
    pub bounds: Vec<Expr>,
}

#[derive(Clone)]
pub struct Expr {
    pub ty: Type,
    pub place: Option<Place>,
    node: Rc<Node>,
}

struct Node {
    kind: Kind,
    arguments: Vec<Expr>,
    size: usize,
    depth: usize,
    is_constant: bool,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Literal(Value),
    Interval(Interval),
    /// One whose value is not known yet.
    Parameter(usize),
    Column(Id, usize),
    /// Inside a subquery, that argument of it.
    Outer(Id, usize),
    Unary(Unary),
    Binary(Binary),
    /// Of two integers, without the fraction.
    Quotient,
    /// Its argument, which is whole, held as an integer.
    Whole,
    /// Its argument, which is whole and from zero to below this.
    Below(u32),
    Calendar(TimeOperator, ZoneId),
    /// Pairs of a condition and a value, and then the value if none holds.
    Choose,
    /// Whether the first is among the others.
    In,
    /// The text of a packed time.
    Pattern(Rc<Pattern>),
    /// SQLite's spelling, with `{0}`, `{1}` and so on for the arguments. The engine has no such step.
    Sqlite(&'static str),
    /// These three are the engine's steps of those names, and SQLite has none.
    Previous,
    Span,
    IsReading,
    Aggregate(Aggregate),
    /// Its arguments are the function's, then those that partition, then those that order.
    Window(Rc<Window>),
    /// What an empty period shows. It becomes windows once the query's keys are known.
    Fill {
        is_line: bool,
    },
    /// Its arguments are what it reads of the outer query, and last, what `IN` looks for.
    Subquery(Subquery),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Aggregate {
    pub fold: Fold,
    pub is_distinct: bool,
    /// Whether it also takes the rows that carry a reading on into a later period.
    pub takes_copies: bool,
}

/// Each passes over rows in which an argument is null, which is also how `FILTER` works.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Count,
    Sum,
    Least,
    Greatest,
    /// The sum of the products of two values' distances from their means.
    Products,
    /// The value at which a second argument is least.
    First,
    Quantile {
        share: f64,
        is_discrete: bool,
    },
    /// Texts with a separator, in the order of a third argument.
    Joined(Direction),
}

#[derive(Clone, PartialEq)]
pub struct Window {
    pub function: WindowFunction,
    pub arguments: usize,
    pub order: Vec<Direction>,
    /// In SQL. Empty for the default.
    pub frame: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WindowFunction {
    Fold(Fold),
    /// One of SQLite's.
    Named(&'static str),
}

#[derive(Clone)]
pub struct Subquery {
    pub id: Id,
    pub asks: Asks,
    pub select: Rc<Select>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Asks {
    Value,
    Exists,
    In,
}

impl Select {
    pub fn of(from: Option<Relation>, outputs: Vec<(String, Expr)>) -> Self {
        Self {
            from,
            conditions: Vec::new(),
            outputs,
            is_distinct: false,
            order: Vec::new(),
            limit: None,
            offset: None,
        }
    }

    /// Whether each row that passes its conditions gives one row, whatever the others hold.
    pub fn is_row_wise(&self) -> bool {
        let ordering = self.order.iter().map(|(own, _)| own);
        let mut all = self.outputs.iter().map(|(_, own)| own).chain(ordering);
        !self.is_distinct
            && !all.any(|own| own.find(&|kind| matches!(kind, Kind::Window(_))).is_some())
    }
}

impl Expr {
    pub fn new(kind: Kind, ty: Type, arguments: impl Into<Vec<Expr>>) -> Self {
        let arguments = arguments.into();
        let nodes = || arguments.iter().map(|argument| &argument.node);
        let varies = matches!(
            kind,
            Kind::Column(..)
                | Kind::Outer(..)
                | Kind::Aggregate(_)
                | Kind::Window(_)
                | Kind::Fill { .. }
        ) || kind.is_sequential();
        let node = Node {
            size: nodes().map(|node| node.size).fold(1, usize::saturating_add),
            depth: nodes().map(|node| node.depth).max().unwrap_or(0) + 1,
            is_constant: !varies && nodes().all(|node| node.is_constant),
            kind,
            arguments,
        };
        Self { ty, place: None, node: node.into() }
    }

    pub fn literal(value: impl Into<Value>, ty: Type) -> Self {
        Self::new(Kind::Literal(value.into()), ty, [])
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn integer(integer: i64) -> Self {
        Self::literal(integer, Type::Integer)
    }

    pub fn float(number: f64) -> Self {
        Self::literal(Value::of_number(number), Type::Float)
    }

    pub fn text(text: &str) -> Self {
        Self::literal(text, Type::Text)
    }

    pub fn truth(truth: bool) -> Self {
        Self::literal(i64::from(truth), Type::Bool)
    }

    pub fn column(relation: Id, index: usize, ty: Type) -> Self {
        Self::new(Kind::Column(relation, index), ty, [])
    }

    pub fn kind(&self) -> &Kind {
        &self.node.kind
    }

    pub fn arguments(&self) -> &[Expr] {
        &self.node.arguments
    }

    /// With each use of a shared part counted.
    pub fn size(&self) -> usize {
        self.node.size
    }

    pub fn depth(&self) -> usize {
        self.node.depth
    }

    /// Whether it is the same in every row. It may still hold a subquery.
    pub fn is_constant(&self) -> bool {
        self.node.is_constant
    }

    pub fn literal_value(&self) -> Option<&Value> {
        if let Kind::Literal(value) = self.kind() { Some(value) } else { None }
    }

    /// The same value under a type that holds it alike.
    pub fn typed(&self, ty: Type) -> Self {
        Self { ty, ..self.clone() }
    }

    /// The first part, from the outside in, that is of such a kind.
    pub fn find(&self, is_wanted: &dyn Fn(&Kind) -> bool) -> Option<&Self> {
        if is_wanted(self.kind()) {
            return Some(self);
        }
        self.arguments().iter().find_map(|argument| argument.find(is_wanted))
    }

    pub fn with_arguments(&self, arguments: Vec<Expr>) -> Self {
        Self { place: self.place, ..Self::new(self.kind().clone(), self.ty, arguments) }
    }

    /// The parts that `AND` joins.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.kind() {
            Kind::Binary(Binary::And) => {
                self.arguments().iter().cloned().flat_map(Self::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// A balanced tree of `AND` or of `OR`, so that a long chain is not deep.
    pub fn joined(how: Binary, parts: &[Self]) -> Self {
        match parts {
            [] => Self::truth(how == Binary::And),
            [only] => only.clone(),
            _ => {
                let (left, right) = parts.split_at(parts.len() / 2);
                Self::joined(how, left).with(how, &Self::joined(how, right))
            }
        }
    }

    /// It keeps this one's type.
    pub fn apply(&self, operator: Unary) -> Self {
        let ty = if operator == Unary::IsMissing { Type::Bool } else { self.ty };
        Self::new(Kind::Unary(operator), ty, [self.clone()])
    }

    /// The type is the wider of two numbers, and else this one's.
    pub fn with(&self, operator: Binary, other: &Self) -> Self {
        let ty = match operator {
            Binary::Compare(_) => Type::Bool,
            Binary::Divide | Binary::Power | Binary::Atan2 => Type::Float,
            _ => self.ty.common(other.ty).unwrap_or(self.ty),
        };
        Self::new(Kind::Binary(operator), ty, [self.clone(), other.clone()])
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.with(Binary::Add, other)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(Binary::Subtract, other)
    }

    pub fn times(&self, other: &Self) -> Self {
        self.with(Binary::Multiply, other)
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(Binary::Divide, other)
    }

    pub fn negated(&self) -> Self {
        Self::literal(0, self.ty).minus(self)
    }

    pub fn compare(&self, comparison: Comparison, other: &Self) -> Self {
        self.with(Binary::Compare(comparison), other)
    }

    pub fn or_else(&self, other: &Self) -> Self {
        self.with(Binary::Coalesce, other)
    }

    pub fn is_present(&self) -> Self {
        self.apply(Unary::IsMissing).apply(Unary::Not)
    }

    pub fn choose(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        Self::new(Kind::Choose, then.ty, [condition, then, otherwise].map(Self::clone))
    }

    /// Null where the condition does not hold.
    pub fn only_if(&self, condition: &Self) -> Self {
        Self::choose(condition, self, &Self::null(self.ty))
    }

    /// The nearest whole number, under a type that is held as an integer.
    pub fn rounded_to(&self, ty: Type) -> Self {
        self.apply(Unary::RoundToEven).held_as(ty)
    }

    pub fn held_as(&self, ty: Type) -> Self {
        Self::new(Kind::Whole, ty, [self.clone()])
    }

    pub fn calendar(&self, operator: TimeOperator, zone: ZoneId, ty: Type) -> Self {
        Self::new(Kind::Calendar(operator, zone), ty, [self.clone()])
    }

    pub fn sqlite(spelling: &'static str, ty: Type, arguments: impl Into<Vec<Self>>) -> Self {
        Self::new(Kind::Sqlite(spelling), ty, arguments)
    }
}

impl Kind {
    pub fn is_sequential(&self) -> bool {
        matches!(self, Self::Previous | Self::Span | Self::IsReading)
    }
}

/// Types that hold a value alike do not count.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.node, &other.node)
            || self.size() == other.size()
                && self.kind() == other.kind()
                && self.arguments() == other.arguments()
    }
}

impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
