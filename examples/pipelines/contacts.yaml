# Two sources with different fields map into one canonical shape, and that into one table.
collections:
  crm_people:
    source: local
    query: SELECT 'Eli@Example.com' AS mail, 'Eli' AS given, 'Marsh' AS family
    into:
      shape: contact
      projection: {email: lower(mail), name: given || ' ' || family}

  shop_buyers:
    source: local
    query: SELECT 'noor@example.org' AS "E-Mail", 'Noor Aziz' AS "Full Name", 'gold' AS "Tier"
    names: snake_case
    into:
      shape: contact
      projection: {email: e_mail, name: full_name, tier: tier}

shapes:
  contact:
    columns: {email: text, name: text, tier: {type: text, default: basic}}
    into:
      table: contacts
      key: [email]
      projection: {email: email, name: name, tier: tier, domain: "split_part(email, '@', 2)"}
