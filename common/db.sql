-- name: pin_session
-- How values are written and read as text must not depend on a server's or a role's settings. Nor
-- may those settings cut a read short, hide rows, or take back a commit that we have acted on.
SET application_name = {{tag}};
SET DateStyle = 'ISO, YMD';
SET TimeZone = 'UTC';
SET IntervalStyle = 'postgres';
SET extra_float_digits = 3;
SET bytea_output = 'hex';
SET lc_monetary = 'C';
SET xmloption = 'content';
SET array_nulls = on;
SET standard_conforming_strings = on;
SET default_transaction_isolation = 'read committed';
SET statement_timeout = 0;
SET lock_timeout = '30s';
SET row_security = off;
SET jit = off;
SET client_connection_check_interval = '1s';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
