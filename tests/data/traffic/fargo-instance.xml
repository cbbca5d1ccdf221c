<instance>
  <instanceId></instanceId>
  <hostName>127.0.0.1</hostName>
  <app>GOSVC</app>
  <ipAddr>127.0.0.1</ipAddr>
  <status>UP</status>
  <overriddenstatus>UNKNOWN</overriddenstatus>
  <port enabled="true">21053</port>
  <securePort enabled="false">0</securePort>
  <countryId>0</countryId>
  <dataCenterInfo class="com.netflix.appinfo.InstanceInfo$DefaultDataCenterInfo">
    <name>MyOwn</name>
  </dataCenterInfo>
  <leaseInfo>
    <renewalIntervalInSecs>30</renewalIntervalInSecs>
    <durationInSecs>90</durationInSecs>
    <registrationTimestamp>1798231824647</registrationTimestamp>
    <lastRenewalTimestamp>1798231824647</lastRenewalTimestamp>
    <evictionTimestamp>0</evictionTimestamp>
    <serviceUpTimestamp>1798231824647</serviceUpTimestamp>
  </leaseInfo>
  <metadata class="java.util.Collections$EmptyMap"/>
  <homePageUrl></homePageUrl>
  <statusPageUrl></statusPageUrl>
  <healthCheckUrl></healthCheckUrl>
  <vipAddress>gosvc</vipAddress>
  <secureVipAddress></secureVipAddress>
  <isCoordinatingDiscoveryServer>false</isCoordinatingDiscoveryServer>
  <lastUpdatedTimestamp>1798231824647</lastUpdatedTimestamp>
  <lastDirtyTimestamp>1798231824606</lastDirtyTimestamp>
  <actionType>ADDED</actionType>
</instance>