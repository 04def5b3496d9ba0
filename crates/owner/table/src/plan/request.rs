//! Names the columns, and finds those that the flags speak of.

use std::collections::{HashMap, HashSet};

use priviot_error::{
    Code, Doubt, Error, Result, Warning, name_key,
    setting::{NAMES, TIME_COLUMN},
    shown,
};

use super::Labels;
use crate::{Class, NAME_BYTES_MAX, Options, cell::names, source::RecordSource};

/// What the flags and the headings say, before any value is seen.
#[derive(Debug)]
pub struct Request {
    /// One for each cell of a record.
    pub columns: Vec<Requested>,
    /// The cells that --time-column names.
    pub time: Vec<usize>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug)]
pub struct Requested {
    pub name: String,
    /// Its name before any --rename, which still says what it holds.
    pub heading: String,
    pub unit: Option<String>,
    pub is_named: bool,
    /// By --columns.
    pub is_left_out: bool,
    pub is_dropped: bool,
    pub expected: Option<Class>,
    pub wish: Option<Wish>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Number,
    Bool,
    Time,
    Label(Labels),
}

impl Request {
    pub fn new(source: &RecordSource, options: &Options) -> Result<Self> {
        let mut request = Self { columns: Vec::new(), time: Vec::new(), warnings: Vec::new() };
        request.name_columns(source, options)?;
        for (old, _) in &options.rename {
            request.find(source, old)?;
        }
        let find = |name: &str| request.find(source, name);
        let find_list = |list: &str| request.find_list(source, list);
        let mut wishes = Vec::new();
        for (lists, wish) in [
            (&options.number, Wish::Number),
            (&options.boolean, Wish::Bool),
            (&options.category, Wish::Label(Labels::Category)),
            (&options.text, Wish::Label(Labels::Text)),
        ] {
            for list in lists {
                wishes.extend(find_list(list)?.into_iter().map(|cell| (cell, wish)));
            }
        }
        let device = options.device_column.as_deref().map(find).transpose()?;
        let device = device.or(source.shape.headings.iter().position(|heading| heading.is_device));
        wishes.retain(|&wish| Some(wish) != device.map(|d| (d, Wish::Label(Labels::Category))));
        wishes.extend(device.map(|cell| (cell, Wish::Label(Labels::Device))));
        let time = options.time_column.as_deref().map(find_list).transpose()?.unwrap_or_default();
        if time.len() > 6 || time.windows(2).any(|pair| pair[0] == pair[1]) {
            let hint = "name one column, or DATE,TIME, or up to six from the year to the second";
            return Err(Code::Usage.error(format!("{TIME_COLUMN} names too many columns"), hint));
        }
        wishes.extend(time.first().filter(|_| time.len() <= 2).map(|&cell| (cell, Wish::Time)));
        let mut wanted: HashSet<_> = device.into_iter().collect();
        for list in &options.columns {
            wanted.extend(find_list(list)?);
        }
        for (cell, column) in request.columns.iter_mut().enumerate() {
            column.is_left_out = !options.columns.is_empty() && !wanted.contains(&cell);
        }
        request.time = time;
        let mut granted = HashMap::new();
        for (cell, wish) in wishes {
            let column = &mut request.columns[cell];
            if *granted.entry(cell).or_insert(wish) != wish {
                let cause = format!("two flags say how to read column {}", shown(&column.name));
                return Err(Code::Usage.error(cause, "remove one of them"));
            }
            column.wish = Some(wish);
        }
        Ok(request)
    }

    /// The cell of a column, by its name or the one that it had before --rename.
    pub fn find(&self, source: &RecordSource, name: &str) -> Result<usize> {
        let kept = || self.columns.iter().enumerate().filter(|(_, column)| !column.is_dropped);
        let key = name_key(name);
        let found = kept().find(|(_, column)| name_key(&column.name) == key);
        let found = found.or_else(|| kept().find(|(_, column)| name_key(&column.heading) == key));
        found.map(|(cell, _)| cell).ok_or_else(|| {
            let error =
                Error::unknown_name("column", name, kept().map(|(_, column)| column.name.as_str()));
            source.input.error(error.code, error.cause, error.hint)
        })
    }

    /// A name may hold a comma, so a list is what is left when the whole is no name.
    fn find_list(&self, source: &RecordSource, list: &str) -> Result<Vec<usize>> {
        let each = |_| list.split(',').map(|name| self.find(source, name)).collect();
        self.find(source, list).map(|cell| vec![cell]).or_else(each)
    }

    fn name_columns(&mut self, source: &RecordSource, options: &Options) -> Result<()> {
        let count = source.shape.headings.iter().filter(|heading| !heading.is_dropped).count();
        let named = source.shape.headings.iter().filter(|heading| heading.name.is_some()).count();
        if ![0, count, named].contains(&options.names.len()) {
            let cause = format!("{NAMES} has {} names for {count} columns", options.names.len());
            return Err(source.input.error(Code::Usage, cause, "give one name for each column"));
        }
        let expected: HashMap<_, _> =
            options.expected.iter().map(|e| (name_key(&e.0), e)).collect();
        let mut given = options.names.iter().map(|name| name.trim());
        let mut taken = HashSet::new();
        let has_phases =
            source.shape.headings.iter().any(|heading| heading.text().ends_with("(B)"));
        for (cell, heading) in source.shape.headings.iter().enumerate() {
            let takes_name =
                !heading.is_dropped && (options.names.len() == count || heading.name.is_some());
            let name = takes_name.then(|| given.next()).flatten().or(heading.name.as_deref());
            let name = name.filter(|name| !name.is_empty());
            let is_named = name.is_some();
            let written = name.map_or_else(|| format!("c{}", cell + 1), str::to_owned);
            let renamed =
                options.rename.iter().rfind(|(old, _)| name_key(old) == name_key(&written));
            let wanted = renamed.map_or(&written, |(_, new)| new).clone();
            if wanted.len() > NAME_BYTES_MAX {
                let cause =
                    format!("the name {} is over {NAME_BYTES_MAX} bytes long", shown(&wanted));
                return Err(source.input.error(
                    Code::Limit,
                    cause,
                    format!("shorten it, or pass {NAMES}"),
                ));
            }
            let name = first_free(&wanted, &taken);
            if is_named && name != wanted {
                let wanted = shown(&wanted);
                let name = shown(&name);
                let message = format!("two columns are named {wanted}; the later is now {name}");
                self.warnings.push(Doubt::RenamedColumn.warning(message));
            }
            if !heading.is_dropped {
                taken.insert(name_key(&name));
            }
            let known = expected.get(&name_key(&name));
            let wish = known.map(|(_, class)| match class {
                Class::Number => Wish::Number,
                Class::Bool => Wish::Bool,
                Class::Time => Wish::Time,
                Class::Label => Wish::Label(Labels::Known),
            });
            self.columns.push(Requested {
                unit: heading.unit.clone().or_else(|| {
                    names::unit_in(&written, has_phases)
                        .or(names::unit_in(&wanted, has_phases))
                        .map(str::to_owned)
                }),
                heading: written,
                is_left_out: false,
                name: known.map_or(name, |(spelling, _)| spelling.clone()),
                is_named,
                is_dropped: heading.is_dropped,
                expected: known.map(|(_, class)| *class),
                wish,
            });
        }
        Ok(())
    }
}

/// `wanted`, or `wanted_2` and so on if that is among `names`.
pub fn unused<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    first_free(wanted, &names.map(name_key).collect())
}

fn first_free(wanted: &str, taken: &HashSet<String>) -> String {
    let mut name = wanted.to_owned();
    let mut copy = 1;
    while taken.contains(&name_key(&name)) {
        copy += 1;
        name = format!("{wanted}_{copy}");
    }
    name
}
