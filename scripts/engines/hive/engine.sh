# shellcheck shell=bash disable=SC2034 # `up` reads the variables
# Hive 2.3.7: Apache Hive's compiler and local MapReduce, from the jars that pyspark 3.1.3 carries.
# (Later pyspark releases drop the class that runs Hive's own SQL.) Binary Thrift, SASL PLAIN.

DEFAULT_PORT=11000
JARS=$PREFIX/spark/pyspark/jars

install_engine() {
  conda_install "$PREFIX/java" openjdk=8
  pip_install "$PREFIX/venv" setuptools==65.5.0 wheel
  pip_install "$PREFIX/venv" --no-deps --no-compile --no-build-isolation --target "$PREFIX/spark" pyspark==3.1.3
  compile
}

compile() {
  mkdir -p "$PREFIX/classes"
  "$PREFIX/java/bin/javac" -proc:none -cp "$JARS/*" -d "$PREFIX/classes" "$KIT"/hive/*.java
  cat "$KIT"/hive/*.java > "$PREFIX/classes/sources"
}

property() {
  echo "  <property><name>$1</name><value>$2</value></property>"
}

hive_site() {
  echo '<configuration>'
  # Keep the binary transport: the HTTP one ignores bind.host and listens on all interfaces.
  property hive.server2.transport.mode binary
  property hive.server2.thrift.bind.host 127.0.0.1
  property hive.server2.thrift.port "$PORT"
  property hive.server2.authentication "${HIVE_AUTHENTICATION:-CUSTOM}" # or NOSASL
  property hive.server2.custom.authentication.class PasswordCheck
  property hive.server2.enable.doAs false
  # An embedded metastore, and every file under the working folder.
  property hive.metastore.schema.verification false
  property datanucleus.schema.autoCreateAll true
  property hive.metastore.warehouse.dir "$RUN/warehouse"
  property hive.exec.scratchdir "$RUN/scratch"
  property hive.server2.logging.operation.log.location "$RUN/operation-logs"
  property hadoop.tmp.dir "$TMPDIR"
  property mapreduce.jobtracker.staging.root.dir "$TMPDIR/staging"
  # Jobs run inside this process, without the cost-based optimiser or map joins.
  property mapreduce.framework.name local
  property hive.exec.pre.hooks OwnInputContext
  property hive.cbo.enable false
  property hive.auto.convert.join false
  property hive.optimize.point.lookup false # from 31 ORs up it needs Calcite, which pyspark lacks
  property hive.exec.counters.pull.interval 100
  echo '</configuration>'
}

serve() {
  cat "$KIT"/hive/*.java | cmp -s - "$PREFIX/classes/sources" || compile
  rm -rf operation-logs # those of the statements that a stop cut off
  mkdir -p conf
  hive_site > conf/hive-site.xml
  cat "$KIT/hive/log4j.properties" > conf/log4j.properties
  exec "$PREFIX/java/bin/java" -Xmx1g -XX:TieredStopAtLevel=1 -Dfile.encoding=UTF-8 -Duser.timezone="$ZONE" \
    -Djava.io.tmpdir="$TMPDIR" -cp "conf:$PREFIX/classes:$JARS/*" LocalHiveServer
}
