// The parameters of other drivers' URLs that mean nothing to a lock: pools, time limits, caches,
// logging, the conversion of values, and session settings, which caslock makes for itself.
//
// Nothing that bears on TLS, on the server that is reached or on the table may stand here. Names
// are in small letters and without - or _. A * stands for any ending. Each is listed once, under
// the first driver that has it.
#pragma once

#include <string_view>

namespace caslock::store {

inline constexpr std::string_view ignored_parameters =
    // Rails, with mysql2 and trilogy
    "pool* maxconnections minconnections maxage keepalive checkouttimeout idletimeout"
    " reapingfrequency timeout encoding collation reconnect preparedstatements statementlimit"
    " advisorylocks minmessages readtimeout writetimeout waittimeout strict variables[* adapter"
    " minthreads maxthreads querycache replica migrationspaths schemacachepath schemadump seeds"
    " databasetasks usemetadatatable connectionretries retrydeadline verifytimeout insertreturning"
    " template connectattrs defaultauth flags getserverpublickey initcommand localinfile secureauth"
    " foundrows multistatement* multiresult retries defaulttransactionmode pragmas[*"
    // Prisma, and Supabase's mark
    " connectionlimit sockettimeout pgbouncer statementcachesize maxconnectionlifetime"
    " maxidleconnectionlifetime prefersocket supa"
    // Symfony and Doctrine
    " serverversion persistent defaulttableoptions[* defaultdbname driver driverclass wrapperclass"
    " keepreplica"
    // Python: SQLAlchemy's drivers, and Django's URLs
    " charset useunicode binaryprefix preparedstatementcachesize checksamethread sqlmode "
    "clientflag*"
    " autocommit maxallowedpacket bindaddress programname compress authplugin buffered raw usepure"
    " allowlocalinfile* consumeresults getwarnings raiseonwarnings connectiontimeout connattrs"
    " converterstrfallback commandtimeout maxcachedstatementlifetime maxcacheablestatementsize"
    " asyncfallback isolationlevel detecttypes cachedstatements connmaxage connhealthchecks"
    " atomicrequests"
    // Node: pg and mysql2
    " binary connectiontimeoutmillis keepaliveinitialdelay* querytimeout* uselibpqcompat"
    " bignumberstrings charsetnumber connectattributes datestrings debug decimalnumbers disableeval"
    " enablekeepalive enablecleartextplugin gracefulend insecureauth jsonstrings localaddress"
    " maxidle maxpreparedstatements namedplaceholders nesttables queuelimit resetonrelease"
    " rowsasarray stringifyobjects supportbignumbers trace typecast waitforconnections"
    // Go: pgx, lib/pq, go-sql-driver, the SQLite drivers and golang-migrate
    " defaultqueryexecmode descriptioncachecapacity statementcachecapacity statementcachemode"
    " prefersimpleprotocol binaryparameters disablepreparedbinaryresult tz allowallfiles"
    " allowcleartextpasswords allownativepasswords allowoldpasswords checkconnliveness"
    " clientfoundrows columnswithalias interpolateparams loc parsetime timetruncate rejectreadonly"
    " connectionattributes busytimeout journalmode foreignkeys fk synchronous txlock pragma cache"
    " xmigrationstable* xmultistatement* xstatementtimeout xnolock"
    // Those drivers pass any other name on as a setting. These are the usual ones.
    " timezone datestyle intervalstyle geqo jit workmem plancachemode extrafloatdigits"
    " standardconformingstrings statementtimeout locktimeout transactiontimeout idlesessiontimeout"
    " idleintransactionsessiontimeout defaulttransactionisolation clientminmessages txisolation"
    " transactionisolation maxexecutiontime innodblockwaittimeout foreignkeychecks"
    // pgJDBC
    " adaptivefetch* allowencodingchanges assumeminserverversion autosave binarytransfer*"
    " cancelsignaltimeout classloaderstrategy cleanupsavepoints connectexecutor*"
    " convertbooleantonumeric databasemetadatacachefields* defaultrowfetchsize"
    " disablecolumnsanitiser escapesyntaxcallmode flushcacheonddl groupstartupparameters"
    " gssresponsetimeout gssusedefaultcreds hideunprivilegedobjects hostrecheckseconds jaas*"
    " loadbalance* localsocketaddress logger* logintimeout logservererrordetail"
    " logunclosedconnections maxresultbuffer maxsendbuffersize preferquerymode"
    " preparedstatementcache* preparethreshold protocolversion quotereturningidentifiers readonly*"
    " receivebuffersize rewritebatched* scrammaxiterations sendbuffersize sslresponsetimeout"
    " sspiserviceclass stringtype tcpkeep* tcpnodelay unknownlength usespnego xmlfactoryfactory"
    // MySQL Connector/J, with the names of version 5
    " allowloadlocalinfile* allowmultiqueries allownanandinf allowreplicadownconnections"
    " allowsourcedownconnections allowmasterdownconnections allowslavedownconnections"
    " allowurlinlocalinfile alwayssendsetisolation autoclosepstmtstreams autodeserialize"
    " autogeneratetestcasescript autoreconnect* autoslowlog blobsarestrings blobsendchunksize"
    " cachecallablestmts cachedefaulttimezone cacheprepstmts cacheresultsetmetadata"
    " cacheserverconfiguration callablestmtcachesize characterencoding charactersetresults"
    " clientinfoprovider clobberstreamingresults clobcharacterencoding"
    " compensateonduplicatekeyupdatecounts connectioncollation connectionlifecycleinterceptors"
    " connectiontimezone continuebatchonerror createdatabaseifnotexist customcharsetmapping"
    " databaseterm defaultauthenticationplugin defaultfetchsize detectcustomcollations"
    " disconnectonexpiredpasswords dontcheckonduplicatekeyupdateinsql donttrackopenresources"
    " dumpqueriesonexception elidesetautocommits emptystringsconverttozero emulate*"
    " enableescapeprocessing enablepacketdebug enablequerytimeouts exceptioninterceptors"
    " explainslowqueries failoverreadonly forceconnectiontimezonetosession"
    " functionsneverreturnblobs gatherperfmetrics generatesimpleparametermetadata"
    " getproceduresreturnsfunctions ha.* holdresultsopenoverstatementclose ignorenontxtables"
    " includeinnodbstatusindeadlockexceptions includethread* initialtimeout interactiveclient"
    " jdbccomplianttruncation largerowsizethreshold locatorfetchbuffersize logslowqueries"
    " logxacommands maintaintimestats maxbytearrayashex maxquerysizetolog maxreconnects maxrows"
    " metadatacachesize nettimeoutforstreamingresults noaccesstoprocedurebodies"
    " nodatetimestringsync nullcatalogmeanscurrent nulldatabasemeanscurrent"
    " nullnamepatternmatchesall opentelemetry overridesupportsintegrityenhancementfacility"
    " packetdebugbuffersize padcharswithspace paranoid passwordcharacterencoding pedantic"
    " pinglobaltxtophysicalconnection populateinsertrowwithdefaultvalues prepstmtcache*"
    " preserveinstants processescapecodesforprepstmts profilereventhandler profilesql"
    " queriesbeforeretry* queryinfocachefactory queryinterceptors readfromsourcewhennoreplicas"
    " reconnectattxend replicationconnectiongroup reportmetricsintervalmillis resourceid"
    " resultsetsizethreshold retriesalldown rollbackonpooledclose scrolltolerantforwardonly"
    " secondsbeforeretry* selfdestructonping* sendfractionalseconds* serveraffinityorder"
    " serverconfigcachefactory servertimezone sessionvariables slowquerythreshold*"
    " statementinterceptors strictupdates tcprcvbuf tcpsndbuf tcptrafficclass tinyint1isbit"
    " traceprotocol tracksessionstate transformedbitisboolean treatmysqldatetimeastimestamp"
    " treatutildateastimestamp ultradevhack useaffectedrows usecolumnnamesinfindcolumn"
    " usecompression useconfigs usecursorfetch usehostsinprivileges useinformationschema"
    " usejdbccomplianttimezoneshift uselegacydatetimecode uselocalsessionstate"
    " uselocaltransactionstate usenanosforelapsedtime useoldaliasmetadatabehavior"
    " useonlyservererrormessages usereadaheadinput useserverprepstmts usestreamlengthsinprepstmts"
    " usetimezone useunbufferedinput useusageadvisor yearisdatetype zerodatetimebehavior"
    // MariaDB Connector/J
    " blanktablenamemeta cachecodecs disablepipeline galeraallowedstate geometrydefaulttype initsql"
    " maxidletime maxpoolsize metaexportedkeys minpoolsize oldmodenoprecisiontimestamp"
    " permitmysqlscheme permitnoresults permitredirect purelocaldatetime registerjmxpool"
    " returnmultivaluesgeneratedids serviceprincipalname tcpabortiveclose transactionreplay*"
    " usebulkstmts* usecatalogterm useipforkillquery usemysqlmetadata useresetconnection"
    " uuidasstring";

}  // namespace caslock::store
