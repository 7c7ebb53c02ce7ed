//! Blanks the types that a job does not need in a provider's answer, and leaves its other bytes alone.
//!
//! A type is blanked and never dropped: the tools would leave a module that names an unknown type
//! out of the JSON, and report nothing.

use std::collections::BTreeSet;

use prost::{decode_length_delimiter, encode_length_delimiter};

pub type Names = BTreeSet<String>;

/// A field's number and wire type.
type Tag = usize;
type Field<'a> = (Tag, &'a [u8]);

const VARINT: usize = 0;
/// The wire type of strings and messages.
const HAS_LENGTH: usize = 2;
/// The answer's maps of resource types and of data sources.
const MAPS: [Tag; 2] = [sized(2), sized(3)];
const CAPABILITIES: Tag = sized(6);
/// The capability to work without having been asked for schemas.
const NEEDS_NO_ASKING: Field = (2 << 3 | VARINT, &[1]);
const KEY: Tag = sized(1);
const VALUE: Tag = sized(2);
/// Of a schema.
const BLOCK: Tag = sized(2);

const fn sized(number: usize) -> Tag {
    number << 3 | HAS_LENGTH
}

pub struct Narrowed {
    pub answer: Vec<u8>,
    /// An older provider finds its types only when it is asked for their schemas.
    pub needs_asking: bool,
    whole: Names,
    blank: Names,
}

impl Narrowed {
    /// `None` if the answer has an unknown form.
    pub fn new(answer: &[u8], wanted: &Names) -> Option<Self> {
        let mut narrowed =
            Self { answer: Vec::new(), needs_asking: true, whole: Names::new(), blank: Names::new() };
        for (tag, content) in decode(answer)? {
            let mut blanked = None;
            if MAPS.contains(&tag) {
                let name = decode(content)?.into_iter().find(|field| field.0 == KEY)?.1;
                let name = str::from_utf8(name).ok()?;
                blanked = (!wanted.contains(name)).then(|| blank(name));
                if blanked.is_some() { &mut narrowed.blank } else { &mut narrowed.whole }.insert(name.into());
            } else if tag == CAPABILITIES {
                narrowed.needs_asking = !decode(content)?.contains(&NEEDS_NO_ASKING);
            }
            narrowed.answer.extend(encode(&[(tag, blanked.as_deref().unwrap_or(content))]));
        }
        Some(narrowed)
    }

    pub fn is_blank(&self, name: &str) -> bool {
        self.blank.contains(name)
    }

    /// The blank type that a request is about. Each method has its type in a field of its own choice.
    pub fn blank_in<'a>(&self, request: &'a [u8]) -> Option<&'a str> {
        let mut texts = decode(request)?.into_iter().filter_map(|field| str::from_utf8(field.1).ok());
        texts.find(|text| self.is_blank(text))
    }

    /// The provider's types that a plan's JSON names. A value that spells one counts too.
    pub fn named(&self, json: &[u8]) -> Names {
        let strings = json.split(|byte| *byte == b'"').filter_map(|string| str::from_utf8(string).ok());
        let is_type = |string: &&str| self.is_blank(string) || self.whole.contains(*string);
        strings.filter(is_type).map(str::to_owned).collect()
    }
}

/// Whatever in a text could be a name.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character))
}

fn blank(name: &str) -> Vec<u8> {
    encode(&[(KEY, name.as_bytes()), (VALUE, &encode(&[(BLOCK, &[])]))])
}

/// A generated decoder would drop the fields that later protocols add.
fn decode(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let tag = decode_length_delimiter(&mut message).ok()?;
        let length = match tag & 7 {
            VARINT => message.iter().position(|byte| byte & 0x80 == 0)? + 1,
            HAS_LENGTH => decode_length_delimiter(&mut message).ok()?,
            _ => return None,
        };
        fields.push((tag, message.split_off(..length)?));
    }
    Some(fields)
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut message = Vec::new();
    for (tag, content) in fields {
        for varint in [*tag].into_iter().chain((tag & 7 == HAS_LENGTH).then_some(content.len())) {
            encode_length_delimiter(varint, &mut message).expect("a vector grows");
        }
        message.extend_from_slice(content);
    }
    message
}
