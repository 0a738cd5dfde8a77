-- The functions of SQLite that the queries and migrations use, for PostgreSQL. This runs before each upgrade.

-- PostgreSQL reads no field of a document that has \u0000 anywhere, so that becomes what escapeText makes of a NUL.
CREATE OR REPLACE FUNCTION as_json(document text) RETURNS json IMMUTABLE LANGUAGE sql
    RETURN replace(replace(document, E'\\\\', E'\\u005c'), E'\\u0000', E'\U0010FF00')::json;

CREATE OR REPLACE FUNCTION field_json(document text, name text) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN (as_json(document) -> name)::text;
DROP OPERATOR IF EXISTS -> (text, text);
CREATE OPERATOR -> (LEFTARG = text, RIGHTARG = text, FUNCTION = field_json);

CREATE OR REPLACE FUNCTION field_text(document text, name text) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN as_json(document) ->> name;
DROP OPERATOR IF EXISTS ->> (text, text);
CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = field_text);

CREATE OR REPLACE FUNCTION json_each(list text) RETURNS TABLE (value text) IMMUTABLE LANGUAGE sql
    AS 'SELECT json_array_elements_text(NULLIF(as_json(list)::text, ''null'')::json)';

CREATE OR REPLACE FUNCTION instr(whole text, part text) RETURNS integer IMMUTABLE LANGUAGE sql
    RETURN strpos(whole, part);

CREATE OR REPLACE FUNCTION unixepoch(moment text, modifier text) RETURNS numeric STABLE LANGUAGE sql
    RETURN extract(epoch FROM moment::timestamptz);
