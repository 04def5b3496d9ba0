//! The tables and functions through which psql, Grafana and SQLAlchemy find the streams.

use sqlparser::ast;

use super::{Binder, expression::name_of, from::Source, idents, scope::Named, spelled};
use crate::{
    Type, USER, Value,
    fault::Result,
    tables::streams,
    tree::{Expr, Relation, Select},
};

const PUBLIC: i64 = 2_200;
const OWNER: i64 = 10;
/// PostgreSQL numbers its users' objects from here.
const FIRST_TABLE: i64 = 16_384;
/// They list what no stream has: policies, defaults, extensions, types of the user's own and so on.
const EMPTY: [&str; 8] = [
    "pg_attrdef",
    "pg_collation",
    "pg_extension",
    "pg_inherits",
    "pg_policy",
    "pg_publication",
    "pg_statistic_ext",
    "pg_type",
];

/// A row, with the name of each of its columns.
type Row = Vec<(&'static str, Expr)>;

/// From its table's name and number, and its own place, name and type.
type RowOfColumn<'a> = &'a dyn Fn((&str, i64), i64, &str, Type) -> Row;

fn row<const COUNT: usize>(cells: [(&'static str, Expr); COUNT]) -> Row {
    cells.into()
}

/// What a query of an empty table gives, whatever it would have computed.
pub fn of_empty_table(select: &ast::Select) -> Option<Select> {
    let is_empty = |factor: &ast::TableFactor| match factor {
        ast::TableFactor::Table { name, .. } => {
            idents(name).last().is_some_and(|own| EMPTY.contains(&&*spelled(own)))
        }
        _ => false,
    };
    select.from.iter().find(|tables| is_empty(&tables.relation))?;
    let output = |item: &ast::SelectItem| match item {
        ast::SelectItem::ExprWithAlias { alias, .. } => Some(spelled(alias)),
        ast::SelectItem::UnnamedExpr(own) => Some(name_of(own)).filter(|name| name != "count"),
        _ => None,
    };
    let outputs =
        select.projection.iter().map(|item| Some((output(item)?, Expr::null(Type::Text))));
    Some(Select {
        conditions: vec![Expr::truth(false)],
        ..Select::of(None, outputs.collect::<Option<_>>()?)
    })
}

impl Binder<'_> {
    pub(super) fn system_table(
        &mut self,
        schema: Option<&str>,
        name: &str,
    ) -> Result<Option<Source>> {
        let text = Expr::text;
        let number = Expr::integer;
        let tables = Vec::from_iter(streams(self.catalogue).zip(FIRST_TABLE..));
        // The first row of each only names the columns.
        let of_tables = |row: &dyn Fn(&str, i64) -> Row| {
            Vec::from_iter([("", 0)].iter().chain(&tables).map(|(name, oid)| row(name, *oid)))
        };
        let rows = match (schema.unwrap_or("pg_catalog"), name) {
            ("information_schema", "schemata") => {
                vec![row([("catalog_name", text(USER)), ("schema_name", text("public"))]); 2]
            }
            ("information_schema", "tables") => of_tables(&|name, _| {
                [of_table(name), row([("table_type", text("BASE TABLE"))])].concat()
            }),
            ("information_schema", "columns") => {
                self.of_columns(&tables, &|(table, _), place, name, ty| {
                    let own = [
                        ("column_name", text(name)),
                        ("ordinal_position", number(place)),
                        ("data_type", text(ty.name())),
                        ("is_nullable", text("YES")),
                    ];
                    [of_table(table), row(own)].concat()
                })?
            }
            ("pg_catalog", "pg_attribute") => {
                self.of_columns(&tables, &|(_, oid), place, name, ty| {
                    let own = [
                        ("attrelid", number(oid)),
                        ("attnum", number(place)),
                        ("attname", text(name)),
                        ("atttypid", number(ty as i64)),
                        ("atttypmod", number(-1)),
                    ];
                    [
                        row(own),
                        falsehoods(["attnotnull", "attisdropped"]),
                        row(["attidentity", "attgenerated"].map(|name| (name, text("")))),
                    ]
                    .concat()
                })?
            }
            ("pg_catalog", "pg_class") => of_tables(&class),
            ("pg_catalog", "pg_tables") => of_tables(&|name, _| {
                row([
                    ("schemaname", text("public")),
                    ("tablename", text(name)),
                    ("tableowner", text(USER)),
                ])
            }),
            ("pg_catalog", "pg_namespace") => vec![
                row([
                    ("oid", number(PUBLIC)),
                    ("nspname", text("public")),
                    ("nspowner", number(OWNER))
                ]);
                2
            ],
            ("pg_catalog", "pg_am") => vec![row([("oid", number(0)), ("amname", text(""))])],
            ("pg_catalog", "pg_database") => {
                vec![[row([("datname", text(USER))]), falsehoods(["datistemplate"])].concat(); 2]
            }
            _ => return Ok(None),
        };
        let id = self.new_id()?;
        let column = |(index, (own, example)): (usize, &(&str, Expr))| {
            Named::new(name, own, Expr::column(id, index, example.ty))
        };
        let columns = Vec::from_iter(rows[0].iter().enumerate().map(column));
        let values =
            |row: &Row| row.iter().filter_map(|(_, cell)| cell.literal_value().cloned()).collect();
        Ok(Some(Source {
            relation: Relation::Rows(id, columns.len(), rows[1..].iter().map(values).collect()),
            columns,
        }))
    }

    fn of_columns(&mut self, tables: &[(&str, i64)], row: RowOfColumn<'_>) -> Result<Vec<Row>> {
        let mut rows = vec![row(("", 0), 0, "", Type::Text)];
        for &(name, oid) in tables {
            let table = self.table(name)?;
            let shown = table.columns.iter().filter(|column| !column.is_hidden);
            rows.extend(
                shown
                    .zip(1..)
                    .map(|(column, place)| row((name, oid), place, &column.name, column.ty)),
            );
        }
        Ok(rows)
    }

    /// None if there is no such function of so many arguments.
    pub(super) fn of_system(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        Ok(Some(match (name, arguments) {
            ("version", []) => {
                let (_, version) = self.settings.get("server_version")?;
                Expr::text(&format!("PostgreSQL {version} (priviot {})", env!("CARGO_PKG_VERSION")))
            }
            (
                "user" | "current_user" | "session_user" | "current_database" | "current_catalog",
                [],
            )
            | ("pg_get_userbyid", [_]) => Expr::text(USER),
            ("current_schema", []) => Expr::text("public"),
            ("current_setting", [setting]) => match setting.literal_value().and_then(Value::text) {
                Some(setting) => Expr::text(self.settings.get(setting)?.1),
                None => Expr::null(Type::Text),
            },
            ("pg_table_is_visible", [_]) => Expr::truth(true),
            ("format_type", [ty, _]) => {
                let names = serde_json::Value::from_iter(Type::ALL.map(Type::name)).to_string();
                Expr::sqlite("({0} ->> {1})", Type::Text, [Expr::text(&names), ty.clone()])
            }
            _ => return Ok(None),
        }))
    }
}

fn falsehoods<const COUNT: usize>(names: [&'static str; COUNT]) -> Row {
    names.map(|name| (name, Expr::truth(false))).into()
}

fn of_table(name: &str) -> Row {
    row([("table_catalog", USER), ("table_schema", "public"), ("table_name", name)]
        .map(|(column, own)| (column, Expr::text(own))))
}

fn class(name: &str, oid: i64) -> Row {
    let texts =
        [("relname", name), ("relkind", "r"), ("relpersistence", "p"), ("relreplident", "d")];
    let numbers = [("oid", oid), ("relnamespace", PUBLIC), ("relowner", OWNER)];
    let zeros = ["relam", "relchecks", "reltablespace", "reloftype", "reltoastrelid"];
    [
        row(texts.map(|(column, own)| (column, Expr::text(own)))),
        row(numbers.map(|(column, own)| (column, Expr::integer(own)))),
        row(zeros.map(|column| (column, Expr::integer(0)))),
        falsehoods([
            "relhasindex",
            "relhasrules",
            "relhastriggers",
            "relrowsecurity",
            "relforcerowsecurity",
            "relispartition",
        ]),
    ]
    .concat()
}
