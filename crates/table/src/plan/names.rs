//! Names the columns, and finds those that the flags speak of.

use std::collections::{HashMap, HashSet};

use priviot_error::{Code, Error, Result, Warning, name_key};

use super::Labels;
use crate::{Class, NAME_BYTES_MAX, Options, cell::words, record::shown, source::Source};

/// What the flags and the headings say, before any value is seen.
#[derive(Debug)]
pub struct Request {
    /// One for each cell of a record.
    pub columns: Vec<Requested>,
    pub time: Option<usize>,
    pub date_and_clock: Option<(usize, usize)>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug)]
pub struct Requested {
    pub name: String,
    pub unit: Option<String>,
    pub is_named: bool,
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
    pub fn new(source: &Source, options: &Options) -> Result<Self> {
        let mut request =
            Self { columns: Vec::new(), time: None, date_and_clock: None, warnings: Vec::new() };
        request.name_columns(source, options)?;
        let find = |name: &str| {
            let kept =
                || request.columns.iter().enumerate().filter(|(_, column)| !column.is_dropped);
            let found = kept().find(|(_, column)| name_key(&column.name) == name_key(name));
            found.map(|(cell, _)| cell).ok_or_else(|| {
                let error =
                    Error::unknown_name("column", name, kept().map(|(_, c)| c.name.as_str()));
                source.input.error(error.code, error.cause, error.hint)
            })
        };
        // A name may hold a comma, so a list is what is left when the whole is no name.
        let find_list = |list: &str| {
            find(list).map(|cell| vec![cell]).or_else(|_| list.split(',').map(find).collect())
        };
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
        let device = device.or(source.headings.iter().position(|heading| heading.is_device));
        wishes.retain(|&wish| Some(wish) != device.map(|d| (d, Wish::Label(Labels::Category))));
        wishes.extend(device.map(|cell| (cell, Wish::Label(Labels::Device))));
        let time = options.time_column.as_deref().map(find_list).transpose()?.unwrap_or_default();
        wishes.extend(time.iter().map(|&cell| (cell, Wish::Time)));
        match time[..] {
            [] => {}
            [cell] => request.time = Some(cell),
            [date, clock] if date != clock => request.date_and_clock = Some((date, clock)),
            _ => {
                let hint = "name one column, or a date and a time of day as DATE,TIME";
                return Err(Code::Usage.error("--time-column names too many columns", hint));
            }
        }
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

    fn name_columns(&mut self, source: &Source, options: &Options) -> Result<()> {
        let count = source.headings.iter().filter(|heading| !heading.is_dropped).count();
        let named = source.headings.iter().filter(|heading| heading.name.is_some()).count();
        if ![0, count, named].contains(&options.names.len()) {
            let cause = format!("--names has {} names for {count} columns", options.names.len());
            return Err(source.input.error(Code::Usage, cause, "give one name for each column"));
        }
        let expected: HashMap<_, _> =
            options.expected.iter().map(|e| (name_key(&e.0), e)).collect();
        let mut given = options.names.iter().map(|name| name.trim());
        let mut taken = HashSet::new();
        for (cell, heading) in source.headings.iter().enumerate() {
            let takes_name =
                !heading.is_dropped && (options.names.len() == count || heading.name.is_some());
            let name = takes_name.then(|| given.next()).flatten().or(heading.name.as_deref());
            let name = name.filter(|name| !name.is_empty());
            let is_named = name.is_some();
            let wanted = name.map_or_else(|| format!("c{}", cell + 1), str::to_owned);
            if wanted.len() > NAME_BYTES_MAX {
                let cause =
                    format!("the name {} is over {NAME_BYTES_MAX} bytes long", shown(&wanted));
                return Err(source.input.error(Code::Limit, cause, "shorten it, or pass --names"));
            }
            let name = first_free(&wanted, &taken);
            if is_named && name != wanted {
                let (wanted, name) = (shown(&wanted), shown(&name));
                let message = format!("two columns are named {wanted}; the later is now {name}");
                self.warnings.push(Warning::new("renamed_column", message));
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
                unit: heading.unit.clone().or(words::unit_in_name(&wanted).map(str::to_owned)),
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
