<instance><instanceId></instanceId><hostName>orders-1.example.test</hostName><app>orders</app>
<ipAddr>192.0.2.11</ipAddr><vipAddress>orders</vipAddress><secureVipAddress></secureVipAddress>
<status>UP</status><overriddenstatus></overriddenstatus><homePageUrl></homePageUrl>
<statusPageUrl></statusPageUrl><healthCheckUrl></healthCheckUrl><countryId>0</countryId>
<dataCenterInfo><name>MyOwn</name><metadata></metadata></dataCenterInfo>
<leaseInfo><renewalIntervalInSecs>0</renewalIntervalInSecs><durationInSecs>0</durationInSecs>
<registrationTimestamp>0</registrationTimestamp><lastRenewalTimestamp>0</lastRenewalTimestamp>
<evictionTimestamp>0</evictionTimestamp><serviceUpTimestamp>0</serviceUpTimestamp></leaseInfo>
<metadata></metadata><port enabled="true">8080</port><securePort enabled="false">0</securePort></instance>
