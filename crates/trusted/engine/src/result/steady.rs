//! JSON in which each `f64` is written by [`digits`]. `serde_json` looks at a number before any
//! formatter does, so a serializer in front of it hands the digits on as bytes.

use std::io;

use serde::{
    Serialize, Serializer,
    ser::{
        SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
        SerializeTupleStruct, SerializeTupleVariant,
    },
};

use super::{digits::digits, packed::quoted};

pub fn to_vec(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), BytesAsTheyAre);
    value.serialize(Steady(&mut serializer))?;
    Ok(serializer.into_inner())
}

struct BytesAsTheyAre;

impl serde_json::ser::Formatter for BytesAsTheyAre {
    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        out.write_all(bytes)
    }
}

/// Around a serializer, and around each value that passes through it.
struct Steady<T>(T);

impl<T: Serialize + ?Sized> Serialize for Steady<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Steady(serializer))
    }
}

type Name = &'static str;

macro_rules! plain {
    ($($method:ident($($name:ident: $type:ty),*))*) => {
        $(fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        })*
    };
}

macro_rules! nested {
    ($($method:ident($($name:ident: $type:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self, $($name: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($name,)* &Steady(value))
        })*
    };
}

macro_rules! compound {
    ($($method:ident($($name:ident: $type:ty),*) -> $parts:ident)*) => {
        $(type $parts = Steady<S::$parts>;

        fn $method(self, $($name: $type),*) -> Result<Self::$parts, S::Error> {
            self.0.$method($($name),*).map(Steady)
        })*
    };
}

impl<S: Serializer> Serializer for Steady<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_f64(self, number: f64) -> Result<S::Ok, S::Error> {
        self.0.serialize_bytes(&digits(number))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<S::Ok, S::Error> {
        self.0.serialize_bytes(&quoted(bytes))
    }

    plain! {
        serialize_bool(value: bool)
        serialize_i8(value: i8)
        serialize_i16(value: i16)
        serialize_i32(value: i32)
        serialize_i64(value: i64)
        serialize_u8(value: u8)
        serialize_u16(value: u16)
        serialize_u32(value: u32)
        serialize_u64(value: u64)
        serialize_f32(value: f32)
        serialize_char(value: char)
        serialize_str(value: &str)
        serialize_none()
        serialize_unit()
        serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    nested! {
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    compound! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_struct(name: Name, length: usize) -> SerializeStruct
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant
    }
}

macro_rules! parts {
    ($($parts:ident { $($method:ident($($key:ident)?))* })*) => {
        $(impl<S: $parts> $parts for Steady<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error> {
                self.0.$method($($key,)? &Steady(value))
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        })*
    };
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeTuple { serialize_element() }
    SerializeStruct { serialize_field(key) }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeStructVariant { serialize_field(key) }
}
