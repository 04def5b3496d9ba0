-- Where priviot's SQL departs from PostgreSQL's. This schema comes before pg_catalog, so both are sent the same text.
CREATE SCHEMA departures;
SET search_path = departures, pg_catalog;

-- What would fail for one row is NULL.
CREATE FUNCTION divide(a float8, b float8) RETURNS float8 IMMUTABLE RETURN float8div(a, nullif(b, 0));
CREATE FUNCTION divide(a numeric, b numeric) RETURNS numeric IMMUTABLE RETURN numeric_div(a, nullif(b, 0));
CREATE FUNCTION mod(a numeric, b numeric) RETURNS numeric IMMUTABLE RETURN numeric_mod(a, nullif(b, 0));
CREATE FUNCTION sqrt(x float8) RETURNS float8 IMMUTABLE RETURN pg_catalog.sqrt(CASE WHEN x >= 0 THEN x END);
CREATE FUNCTION sqrt(x numeric) RETURNS float8 IMMUTABLE RETURN sqrt(x::float8);
CREATE FUNCTION ln(x float8) RETURNS float8 IMMUTABLE RETURN pg_catalog.ln(CASE WHEN x > 0 THEN x END);
CREATE FUNCTION ln(x numeric) RETURNS float8 IMMUTABLE RETURN ln(x::float8);
CREATE FUNCTION log(x float8) RETURNS float8 IMMUTABLE RETURN pg_catalog.log(CASE WHEN x > 0 THEN x END);
CREATE FUNCTION log(x numeric) RETURNS float8 IMMUTABLE RETURN log(x::float8);

-- Doubles round and leave remainders as numeric does.
CREATE FUNCTION round(x float8) RETURNS float8 IMMUTABLE RETURN pg_catalog.round(x::numeric);
CREATE FUNCTION round(x float8, digits int) RETURNS float8 IMMUTABLE RETURN pg_catalog.round(x::numeric, digits);
CREATE FUNCTION mod(a float8, b float8) RETURNS float8 IMMUTABLE RETURN mod(a::numeric, b::numeric);

CREATE OPERATOR / (FUNCTION = divide, LEFTARG = float8, RIGHTARG = float8);
CREATE OPERATOR / (FUNCTION = divide, LEFTARG = numeric, RIGHTARG = numeric);
CREATE OPERATOR % (FUNCTION = mod, LEFTARG = float8, RIGHTARG = float8);
CREATE OPERATOR % (FUNCTION = mod, LEFTARG = numeric, RIGHTARG = numeric);
