# shellcheck shell=bash disable=SC2034 # `up` reads the variables
# MySQL 8.4. The user is root, with no password. Its zone tables are left empty.

DEFAULT_PORT=13306

install_engine() {
  conda_install "$PREFIX" mysql-server=8.4.2 mysql-client=8.4.2 tzdata
}

serve() {
  # conda-forge's build defaults to utf8mb3; these are the defaults of Oracle's.
  local options=(
    --no-defaults --user="$(id -un)" --datadir="$RUN/data"
    --character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci
  )
  [[ -d data ]] || "$PREFIX/bin/mysqld" "${options[@]}" --initialize-insecure
  # The socket's path is relative to the data folder, as a full one can be too long.
  exec "$PREFIX/bin/mysqld" "${options[@]}" --bind-address=127.0.0.1 --port="$PORT" --socket=mysql.sock \
    --mysqlx=OFF --skip-log-bin --innodb-flush-log-at-trx-commit=0
}
